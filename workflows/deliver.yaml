name: deliver
description: Takes one item through Define, Build and Verify. A person approves the spec and the plan.
inputs:
  item: { type: string, default: "", description: What is wanted }
  key: string? # its name in the backlog
  ticket: github.Ticket?
  triage: deliver.Triaged? # --from: this plan is built, and no documents are written
  audit_rounds: { type: 0..5, default: 2, description: How often findings go back for rework }
  test: { type: [string], default: [], description: "Each CMD or REPO=CMD; otherwise they are detected" }
  repos: { type: [string], default: [] }
  folder: { type: string, default: "", description: Where the user's own command runs }
  work: deliver.Work? # `kapell deliver` works these two out before the run
  found: tests.Found?
steps:
  - id: work
    call: deliver.open
    with:
      work: "{{ inputs.work }}"
      text: "{{ inputs.item }}"
      key: "{{ inputs.key }}"
      ticket: "{{ inputs.ticket }}"
      repos: "{{ inputs.repos }}"
  - id: found
    call: tests.find
    with:
      found: "{{ inputs.found }}"
      test: "{{ inputs.test }}"
      repos: "{{ inputs.repos }}"
      folder: "{{ inputs.folder }}"
  - id: baseline
    description: Run the tests as they are
    use: ./checks/tests.yaml
    with: { suites: "{{ found.suites }}" }
  - id: unstarted
    # A triage's plan changes every repository that is tested.
    if: >-
      baseline.results | selectattr('code', 'in', [126, 127]) | list | length
      >= (1 if inputs.triage else baseline.results | length)
    stop: >-
      ORCH_TEST_COMMAND_UNRESOLVED: the tests of {{ baseline.results | selectattr('code', 'in', [126, 127]) | map(attribute='name') | join(', ') }}
      cannot be started, so no task there could end green. Install what is missing, or give another command with --test.

  - id: spec
    description: "Define: the spec"
    if: not inputs.triage
    use: ./deliver/document.yaml
    with:
      kind: spec
      work: "{{ work }}"
      source: "{{ [inputs.item, inputs.ticket.snapshot] | select | join('\n\n') }}"
      folders: "{{ found.write }}"
      suites: "{{ baseline.suites }}"
      baseline: "{{ baseline.results }}"
  - id: plan
    description: "Define: the plan"
    if: not inputs.triage
    use: ./deliver/document.yaml
    with:
      kind: plan
      work: "{{ work }}"
      source: "{{ spec.text }}"
      folders: "{{ found.write }}"
      suites: "{{ baseline.suites }}"
      baseline: "{{ baseline.results }}"
      after: "{{ spec.handbacks }}"
  - id: uncovered
    if: inputs.triage
    call: tests.uncovered
    with: { suites: "{{ baseline.suites }}", files: "{{ inputs.triage.tasks | map(attribute='files') | flatten }}" }
  - id: adopted
    if: inputs.triage
    approve: ./deliver/adopt.md

  - id: made
    use: ./deliver/build.yaml
    with:
      work: "{{ work }}"
      goal: "{{ spec.text or inputs.item }}"
      tasks: "{{ inputs.triage.tasks or plan.tasks }}"
      has_documents: "{{ plan.ok }}"
      suites: "{{ baseline.suites }}"
      after: "{{ [spec.handbacks, plan.handbacks] | flatten }}"
      rounds: "{{ inputs.audit_rounds + 1 }}"
  - id: accepted
    if: made.breaks or made.untested
    approve: ./deliver/accept.md
result:
  item: "{{ work.slug }}"
  gate: >-
    {{ 'verify_pass' if made.ok and not made.untested else 'build_executed' if made.built
       else 'define_approved' if plan.ok or adopted.ok else 'boundary_routed' }}
  baseline: "{{ baseline.results }}"
  approvals:
    spec: "{{ spec.approval if spec.ok else none }}"
    plan: "{{ plan.approval if plan.ok else adopted if adopted.ok else none }}"
  review: { spec: "{{ spec.review }}", plan: "{{ plan.review }}" }
  tasks: "{{ made.tasks }}"
  handbacks: "{{ [spec.handbacks, plan.handbacks, made.handbacks] | flatten }}"
  findings: "{{ made.findings }}"
  qa: "{{ made.qa }}"
  untested: "{{ made.untested or [] }}"
  breaks: "{{ made.breaks }}"
  pull_request:
    title: "{{ inputs.key ~ ': ' if inputs.key }}{{ work.title }}"
    body: '{% include "./deliver/pull-request.md" %}'
    order: "{{ inputs.triage.order }}"
report: ./deliver/report.md
