name: build
description: Builds approved tasks, each to green, then audits and tests the whole.
pause: true
inputs:
  work: deliver.Work
  goal: string # the approved spec, or the ticket that was triaged
  tasks: [deliver.Task]
  has_documents: bool
  suites: [tests.Suite]
  after: [deliver.Handback]
  rounds: 1..6 # of the audit and QA
x-coder: &coder
  role: code
  tools: [Read, Grep, Glob, Edit, Write, Bash]
  output: deliver.Report
steps:
  - id: build
    description: Build the tasks
    each: inputs.tasks
    as: task
    key: task.number
    after: task.after
    steps:
      - id: envelope
        call: deliver.envelope
        with:
          work: "{{ inputs.work }}"
          role: code
          job: "Task {{ task.number }}: {{ task.title }}"
          scope: "{{ task.files }}"
          after: "{{ inputs.after }}"
      - id: attempt
        loop: 3
        until: tests.green and not handback.blocked
        unmet: "task {{ task.number }} did not end green"
        stalled: >-
          handback.blocked and 'the coder is blocked: ' ~ handback.blocked
          or previous and not edit.diff and 'nothing was changed'
          or tests.ok and tests.fingerprint == previous.tests.fingerprint and 'the tests fail just as before'
        steps:
          - id: edit
            <<: *coder
            session: "code-{{ task.number }}"
            repo: "{{ task.repo }}"
            write: "{{ task.scope }}"
            agent: ./task.md
          - id: tests
            if: edit.diff or previous.tests.ok
            use: ../checks/tests.yaml
            with:
              suites: "{{ inputs.suites }}"
              patch: "{{ earlier | map(attribute='edit.diff') | join }}{{ edit.diff }}"
              all: false
          - id: handback
            call: deliver.handback
            with:
              envelope: "{{ envelope }}"
              report: "{{ edit }}"
              patch: "{{ edit.diff }}"
              earned: "{{ tests.green is true and not edit.blocked }}"

  - id: verify
    loop: "{{ inputs.rounds }}"
    until: weighed.passed
    unmet: "{{ 'the audit has findings that block' if this.qa.green else 'the tests are red on the final tree' }}"
    stalled: weighed.stuck
    steps:
      - id: rework
        each: previous.weighed.rework
        key: item.task.number
        after: item.after
        steps:
          - id: envelope
            call: deliver.envelope
            with:
              work: "{{ inputs.work }}"
              role: code
              job: "Rework task {{ item.task.number }}"
              scope: "{{ item.task.files }}"
              after: "{{ inputs.after }}"
          - id: edit
            <<: *coder
            session: "code-{{ item.task.number }}"
            repo: "{{ item.task.repo }}"
            write: "{{ item.task.scope }}"
            agent: ./rework.md
          - id: handback # the audit and QA that follow say whether it worked
            call: deliver.handback
            with: { envelope: "{{ envelope }}", report: "{{ edit }}", patch: "{{ edit.diff }}" }
      - id: whole
        call: deliver.changes
        with: { except: ["{{ inputs.work.spec }}", "{{ inputs.work.plan }}"] }
      - id: nothing
        if: not whole.value
        stop: The tasks have undone each other, so nothing but the documents has changed.
      - id: altered
        call: tests.altered
        with: { patch: "{{ whole.value }}" }
      - id: impact
        call: contracts.impact
      - id: envelope
        call: deliver.envelope
        with: { work: "{{ inputs.work }}", role: audit, job: Audit, after: "{{ inputs.after }}" }
      - id: audit
        description: "Verify: the audit"
        role: audit
        tools: [Read, Grep, Glob]
        agent: ./audit.md
        output: deliver.Audit
      - id: audited
        call: deliver.handback
        with: { envelope: "{{ envelope }}", report: "{{ audit }}" }
      - id: qa_envelope
        call: deliver.envelope
        with: { work: "{{ inputs.work }}", role: qa, job: QA }
      - id: qa # no model
        description: "Verify: the tests, on the final tree"
        use: ../checks/tests.yaml
        with: { suites: "{{ inputs.suites }}", patch: "{{ whole.value }}" }
      - id: weighed
        call: deliver.weigh
        with:
          audit: "{{ audit }}"
          qa: "{{ qa }}"
          tasks: "{{ inputs.tasks }}"
          previous: "{{ previous.weighed }}"
      - id: tested
        call: deliver.handback
        with:
          envelope: "{{ qa_envelope }}"
          report:
            summary: "The tests are {{ 'green' if qa.green else 'red' }}{{ ', but do not cover all of the change' if qa.untested }}."
            observation: >-
              {% for suite in qa.results %}{{ suite.name }} exits {{ suite.code }}{{ '.' if loop.last else ', ' }}{% endfor %}
          earned: "{{ weighed.passed and not qa.untested }}"
result:
  built: "{{ build.ok }}"
  tasks: "{{ build.items | selectattr('ok') | map(attribute='key') | map('int') | list }}"
  findings: "{{ verify.weighed.findings }}"
  qa: "{{ verify.qa.results }}"
  untested: >-
    {{ verify.qa.untested if verify.qa.ok
       else build.items | selectattr('ok') | map(attribute='attempt.tests.untested') | flatten }}
  breaks: "{{ verify.impact.breaks }}"
  compared: "{{ verify.impact.compared }}"
  altered: "{{ verify.altered.files }}"
  handbacks: >-
    {{ [build.items | selectattr('attempt') | map(attribute='attempt.rounds') | flatten | map(attribute='handback'),
        verify.rounds | map(attribute='rework.items') | flatten | selectattr('handback') | map(attribute='handback'),
        verify.rounds | map(attribute='audited'), verify.rounds | map(attribute='tested')]
       | flatten | selectattr('ok') | sort(attribute='at') }}
