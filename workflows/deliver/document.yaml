name: document
description: Writes the spec or the plan, has it reviewed, and puts it to the owner.
pause: true
inputs:
  kind: spec|plan
  work: deliver.Work
  source: string # what it must cover: the request, or the approved spec
  folders: [string]
  suites: [tests.Suite]
  baseline: [any]
  after: { type: [deliver.Handback], default: [] }
x-read: &read
  call: deliver.read
  with: { kind: "{{ inputs.kind }}", work: "{{ inputs.work }}", folders: "{{ inputs.folders }}" }
x-author: &author
  role: "{{ inputs.kind }}"
  tools: [Read, Grep, Glob, Edit, Write]
  session: author
  output: deliver.Report
  write: ["={{ inputs.work[inputs.kind] }}"]
steps:
  - id: envelope
    call: deliver.envelope
    with:
      work: "{{ inputs.work }}"
      role: "{{ inputs.kind }}"
      job: "Write the {{ inputs.kind }}"
      scope: ["{{ inputs.work[inputs.kind] }}"]
      after: "{{ inputs.after }}"
  - id: reviewers_envelope
    call: deliver.envelope
    with: { work: "{{ inputs.work }}", role: "{{ inputs.kind }}", job: "Review the {{ inputs.kind }}" }

  - id: review # three passes and two revisions, so the last text that was reviewed is the one shown
    loop: 3
    until: standing.outcome != 'open'
    steps:
      - id: write
        <<: *author
        agent: ./write.md
      - id: again
        if: not previous and not write.diff
        <<: *author
        agent: >-
          {{ inputs.work[inputs.kind] | code }} does not exist, so there is nothing to review. Write it now,
          at exactly that path. Put what you cannot decide in it, under Open Questions.
        expect: this.diff
        unmet: >-
          the author was asked twice, and did not write {{ inputs.work[inputs.kind] }}.
          It says: {{ this.blocked or this.summary }}
      - id: written
        call: deliver.handback
        with:
          envelope: "{{ envelope }}"
          report: "{{ again if again.ok else write }}"
          patch: "{{ again.diff or write.diff }}"
          job: "{{ 'Revise' if previous else 'Write' }} the {{ inputs.kind }}"
      - id: document
        <<: *read
      - id: critic # no session: it is told nothing of earlier passes
        if: write.diff or again.ok
        role: define-review
        tools: [Read, Grep, Glob]
        agent: ./review.md
        output: deliver.Critique
      - id: reviewed
        if: critic.ok
        call: deliver.handback
        with: { envelope: "{{ reviewers_envelope }}", report: "{{ critic }}" }
      - id: standing
        call: deliver.review
        with:
          number: "{{ round }}"
          most: 3
          document: "{{ document }}"
          critique: "{{ critic if critic.ok else none }}"
          previous: "{{ previous.standing }}"

  - id: owner
    loop: 10
    until: gate.ok and not approved.faults
    unmet: "the {{ inputs.kind }} is not approved"
    stalled: not gate.ok and not gate.comment and not gate.edited and 'it was rejected with no comment'
    steps:
      - id: amend
        if: previous and not previous.gate.ok and (previous.gate.comment or previous.gate.edited)
        <<: *author
        agent: ./amend.md
      - id: written
        if: amend.ok
        call: deliver.handback
        with:
          envelope: "{{ envelope }}"
          report: "{{ amend }}"
          patch: "{{ amend.diff }}"
          job: "Revise the {{ inputs.kind }} for the owner"
      - id: shown
        <<: *read
      - id: uncovered
        call: tests.uncovered
        with: { suites: "{{ inputs.suites }}", files: "{{ shown.tasks | map(attribute='files') | flatten }}" }
      - id: gate
        approve: ./approve.md
        files: ["{{ shown.path }}"]
        may_fail: true
      - id: approved # with the owner's own edits
        if: gate.ok
        <<: *read
result:
  text: "{{ owner.approved.text }}"
  tasks: "{{ owner.approved.tasks }}"
  review: "{{ review.rounds | map(attribute='standing') | selectattr('ok') | list | last }}"
  approval:
    path: "{{ owner.approved.path }}"
    sha256: "{{ owner.approved.sha256 }}"
    by: "{{ owner.gate.by }}"
    at: "{{ owner.gate.at }}"
    edited: "{{ owner.approved.sha256 != owner.shown.sha256 }}"
  handbacks: >-
    {{ [review.rounds | map(attribute='written'), review.rounds | map(attribute='reviewed'),
        owner.rounds | map(attribute='written')] | flatten | selectattr('ok') | sort(attribute='at') }}
