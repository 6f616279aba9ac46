name: deliberate
description: Finds the root cause of an incident by having every repository cross-examine the others.
inputs:
  incident: string
  ask_above: { type: int, default: 8 } # more repositories than this need a person's yes
steps:
  - id: route
    call: triage.everyone
    with: { text: "{{ inputs.incident }}" }
  - id: cost
    if: route.owners | length > inputs.ask_above
    approve: >-
      Consult all {{ route.owners | length }} repositories? Each takes one agent, for up to seven
      turns. `kapell triage` consults five at most.

  - id: team
    call: triage.brief
    with: { route: "{{ route }}" }
  - id: openings
    description: Each repository reports, and may offer a cause
    each: team.members
    key: item.repo
    repo: "{{ item.repo }}"
    role: specialist
    session: "{{ item.repo }}"
    agent: ./deliberate/open.md
    output: triage.Statement
    may_fail: true # becomes INCOMPLETE

  - id: examination
    description: They cross-examine each other's causes
    loop: 3 # once nobody has anything new to examine, a round calls no agent
    steps:
      - id: board
        call: triage.board
        with: { route: "{{ route }}", reports: "{{ openings.items }}", rounds: "{{ earlier }}" }
      - id: challenges # from those who are not responsible, too
        each: board.inboxes
        key: item.repo
        repo: "{{ item.repo }}"
        role: specialist
        session: "{{ item.repo }}"
        agent: ./deliberate/challenge.md
        output: triage.Statement
        may_fail: true
      - id: challenged
        call: triage.challenged
        with:
          route: "{{ route }}"
          reports: "{{ openings.items }}"
          rounds: "{{ earlier }}"
          latest: "{{ challenges.items }}"
      - id: defences
        each: challenged.inboxes
        key: item.repo
        repo: "{{ item.repo }}"
        role: specialist
        session: "{{ item.repo }}"
        agent: ./deliberate/defend.md
        output: triage.Statement
        may_fail: true # the hypothesis is then contested

  - id: assessment
    call: triage.assess
    with:
      route: "{{ route }}"
      reports: "{{ openings.items }}"
      rounds: "{{ examination.rounds }}"
  - id: silent
    if: not assessment.specialists | selectattr("verdict") | list
    stop: No specialist gave a report. `kapell resume {{ assessment.run }} --from openings` asks them again.
result: "{{ assessment }}"
report: ./deliberate/report.md
