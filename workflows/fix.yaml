name: fix
description: Finds a problem's root cause, applies a solution that qualifies, and proves that it works.
inputs:
  issue: string
  cycles: { type: 1..10, default: 3 }
  repro: { type: string, default: "", description: A command that must fail before and pass after }
  repeat: { type: 1..1000, default: 1 }
  test: { type: [string], default: [], description: "Each CMD or REPO=CMD; otherwise they are detected" }
  repos: { type: [string], default: [] }
  folder: { type: string, default: "", description: Where the user's own commands run }
  found: tests.Found? # `kapell fix` finds the commands before the run
  ticket: github.Ticket?
  picked: fix.Diagnosis? # --pick: the first cycle starts from a person's choice
  earlier: { type: [fix.Attempt], default: [] } # and from the attempts of the run that offered it
x-repro: &repro
  command: "{{ inputs.repro }}"
  folder: "{{ inputs.folder }}"
  times: "{{ inputs.repeat }}"
steps:
  - id: found
    call: tests.find
    with:
      found: "{{ inputs.found }}"
      test: "{{ inputs.test }}"
      repos: "{{ inputs.repos }}"
      folder: "{{ inputs.folder }}"
      optional: "{{ inputs.repro != '' }}"
  - id: before # first, since a mistake in it should not wait for all the tests
    description: Reproduce the problem
    if: inputs.repro
    use: ./fix/reproduce.yaml
    with:
      <<: *repro
      first: true
  - id: unproven
    if: before.passed or before.unstarted
    stop: >-
      {% if before.passed %}The reproduction passes before any change{{ ', ' ~ inputs.repeat ~ ' times in a row' if inputs.repeat > 1 }},
      so it could prove nothing. If the fault comes and goes, raise --repeat.{% else %}The reproduction
      could not be started, so it shows nothing of the problem. Mend --repro, which said: {{ before.unstarted }}{% endif %}
  - id: doubted
    if: before.denied
    approve: >-
      The reproduction may fail only because of the sandbox or a missing program: {{ before.denied }}.
      If so, reject this, mend that and start again. Is this failure the problem itself?
  - id: baseline
    description: Run the tests as they are
    use: ./checks/tests.yaml
    with: { suites: "{{ found.suites }}" }
  - id: unstarted
    if: baseline.results and not baseline.results | rejectattr('code', 'in', [126, 127]) | list
    stop: >-
      ORCH_TEST_COMMAND_UNRESOLVED: no test command can be started, so no fix could pass.
      Install what is missing, or give another with --test.

  - id: cycle
    loop: "{{ inputs.cycles }}"
    until: attempt.resolved
    unmet: >-
      {{ 'the attempt did not fix' if this.rounds | length == 1 else 'none of ' ~ this.rounds | length ~ ' attempts fixed' }} the problem
    stalled: attempt.repeated and 'an earlier attempt had made the very same change'
    undo: true
    steps:
      - id: cause
        description: Find the root cause
        if: round > 1 or not inputs.picked
        role: analyst
        session: "analyst-{{ round }}"
        skill: root-cause-analysis
        agent: ./fix/analyse.md
        output: fix.Analysis
      - id: solve
        description: Score the solutions
        if: cause.ok
        session: "analyst-{{ round }}"
        skill: solutions
        agent: ./fix/solve.md
        output: fix.Solutions
      - id: gate
        call: fix.qualify
        with:
          picked: "{{ none if cause.ok else inputs.picked }}"
          analysis: "{{ cause if cause.ok else none }}"
          solutions: "{{ solve if solve.ok else none }}"
          confidence: 90
          soundness: 90
      - id: unqualified
        if: not gate.chosen
        stop: No solution is recommended with a confidence and a soundness of at least 90.
      - id: risky
        if: cause.ok and gate.chosen | selectattr('risk', 'gt', 60) | list
        approve: ./fix/risky.md
      - id: change
        description: Make the fix
        role: fixer
        agent: ./fix/change.md
        write: "{{ found.write }}"
      - id: check
        description: Verify it
        if: change.diff
        steps:
          - id: after
            if: inputs.repro
            use: ./fix/reproduce.yaml
            with: *repro
          - id: tests
            use: ./checks/tests.yaml
            with: { suites: "{{ baseline.suites }}", patch: "{{ change.diff }}" }
          - id: altered
            call: tests.altered
            with: { patch: "{{ change.diff }}" }
          - id: verify # it can refuse a green fix, and never pass a red one
            if: tests.green and (after.passed or not inputs.repro)
            role: verifier
            agent: ./fix/verify.md
            output: fix.Verification
      - id: attempt
        call: fix.judge
        with:
          diagnosis: "{{ gate }}"
          account: "{{ change.text }}"
          patch: "{{ change.diff }}"
          tests: "{{ check.tests.results }}"
          repro: "{{ check.after.output if check.after.passed is false else none }}"
          resolved: "{{ check.verify.resolved }}"
          reason: "{{ check.verify.reason }}"
          earlier: "{{ inputs.earlier + earlier | map(attribute='attempt') | list }}"
  - id: accepted # a reproduction proves a fix wherever it lies
    if: cycle.check.tests.untested and not inputs.repro
    approve: >-
      The verifier agrees with the change, but no test command covers {{ cycle.check.tests.untested | join(', ') }},
      and there is no --repro. `kapell diff` shows it. Accept it untested?
result:
  resolved: "{{ cycle.attempt.resolved is true and accepted.status == 'skipped' }}"
  untested: "{{ cycle.check.tests.untested or [] }}"
  diagnosis: "{{ cycle.rounds | map(attribute='gate') | selectattr('ok') | list | last }}"
  attempts: "{{ inputs.earlier + cycle.rounds | map(attribute='attempt') | selectattr('ok') | list }}"
  baseline: "{{ baseline.results }}"
  pull_request:
    title: "{{ cycle.gate.chosen | map(attribute='name') | join('; ') }}"
    body: '{% include "./fix/pull-request.md" %}'
report: ./fix/report.md
