name: triage
description: Turns a ticket into a checked change plan across repositories.
inputs:
  ticket: string
  agents: { type: bool, default: true } # --no-model sets it to false
  issue: github.Ticket? # where --ticket took the text from
steps:
  - id: route # a clear winner is a team of one
    call: triage.route
    with: { text: "{{ inputs.ticket }}", most: 5, alone_at: 80 }
  - id: unmatched
    if: not route.owners
    stop: >-
      Nothing in the workspace matches the ticket. Add an error message, a URL or a name from the
      code, or let `kapell deliberate` ask every repository.

  - id: team
    if: inputs.agents
    call: triage.brief
    with: { route: "{{ route }}" }
  - id: reports
    description: The likely owners' specialists read their code
    if: inputs.agents
    each: team.members
    key: item.repo
    repo: "{{ item.repo }}"
    role: specialist
    session: "{{ item.repo }}"
    agent: ./triage/investigate.md
    output: triage.Message
    may_fail: true # becomes INCOMPLETE

  - id: recruits # those whom the reports point to, while the team has room
    if: inputs.agents
    call: triage.recruit
    with: { route: "{{ route }}", reports: "{{ reports.items }}", most: 5 }
  - id: joined
    description: Repositories that they point to join in
    if: inputs.agents
    each: recruits.members
    key: item.repo
    repo: "{{ item.repo }}"
    role: specialist
    session: "{{ item.repo }}"
    agent: ./triage/join.md
    output: triage.Message
    may_fail: true

  - id: peers
    description: The specialists question each other
    if: (reports.items + joined.items) | length > 1
    loop: 2 # a round with no questions calls no agent
    steps:
      - id: questions
        call: triage.questions
        with:
          route: "{{ route }}"
          reports: "{{ reports.items + joined.items }}"
          rounds: "{{ earlier }}"
      - id: answers
        each: questions.inboxes
        key: item.repo
        repo: "{{ item.repo }}"
        role: specialist
        session: "{{ item.repo }}"
        agent: ./triage/answer.md
        output: triage.Message
        may_fail: true # becomes UNRESOLVED
      - id: replies
        call: triage.replies
        with:
          route: "{{ route }}"
          reports: "{{ reports.items + joined.items }}"
          rounds: "{{ earlier }}"
          latest: "{{ answers.items }}"
      - id: revised
        each: replies.inboxes
        key: item.repo
        repo: "{{ item.repo }}"
        role: specialist
        session: "{{ item.repo }}"
        agent: ./triage/revise.md
        output: triage.Message
        may_fail: true

  - id: plan
    call: triage.plan
    with:
      route: "{{ route }}"
      reports: "{{ reports.items + joined.items }}"
      rounds: "{{ peers.rounds }}"
  - id: silent
    if: inputs.agents and not plan.confidence
    stop: >-
      No specialist gave a report, so this one comes from the index alone.
      `kapell resume {{ plan.run }} --from reports` asks them again.
result: "{{ plan }}"
report: ./triage/report.md
