name: tests
description: Runs the test commands that a change concerns. Their exit status is the verdict.
inputs:
  suites: [tests.Suite]
  patch: { type: string, default: "" } # with none, this is the baseline
  all: { type: bool, default: true }
steps:
  - id: chosen
    call: tests.choose
    with: { suites: "{{ inputs.suites }}", patch: "{{ inputs.patch }}", all: "{{ inputs.all }}" }
  - id: run
    each: chosen.runs
    key: item.suite.name
    jobs: 1 # two services' tests may want the same port or database
    repo: "{{ item.suite.repo }}"
    run: cd "./$KAPELL_FOLDER" && exec sh -c "$KAPELL_COMMAND"
    env:
      KAPELL_FOLDER: "{{ item.suite.dir }}"
      KAPELL_COMMAND: "{{ item.suite.command }}"
      CI: "true" # or some runners would watch for changes, and never end
    clean: true # the verdict must hold for the diff alone
    timeout: 1h
    may_fail: true
  - id: verdict
    call: tests.verdict
    with: { runs: "{{ chosen.runs }}", ran: "{{ run.items }}", untested: "{{ chosen.untested }}" }
result: "{{ verdict }}"
