name: ask
description: Answers a question about one repository or the whole workspace, with checked citations.
inputs:
  question: string
  repo: { type: string, default: "" } # empty for the whole workspace
  earlier: { type: string, default: "" } # what the run that is followed up came to
steps:
  - id: route
    call: triage.everyone
    with: { text: "{{ inputs.question }}", only: "{{ inputs.repo or none }}" }

  - id: team
    if: inputs.repo
    call: triage.brief
    with: { route: "{{ route }}" }
  - id: specialist
    description: The repository's specialist reads its code and answers
    if: inputs.repo
    repo: "{{ inputs.repo }}"
    role: specialist
    session: "{{ inputs.repo }}" # as in triage, so that a follow-up can continue it
    agent: ./ask/specialist.md
    output: triage.Reply

  - id: guide
    description: One agent reads across the repositories and answers
    if: not inputs.repo
    role: guide
    session: whole workspace
    agent: ./ask/guide.md
    output: triage.Reply

  - id: answer
    call: triage.answer
    with: { repo: "{{ inputs.repo }}", reply: "{{ specialist if inputs.repo else guide }}" }
result: "{{ answer }}"
report: ./ask/report.md
