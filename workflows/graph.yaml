name: graph
description: Reads repositories and summarises each. `kapell graph` runs it and saves the summaries.
inputs:
  repos: [string]
steps:
  - id: briefs
    call: graph.briefs
    with: { repos: "{{ inputs.repos }}" }
  - id: read
    description: An agent reads each repository and summarises it
    each: briefs.repos
    key: item.repo
    repo: "{{ item.repo }}"
    role: surveyor
    agent: ./graph/survey.md
    output: graph.Findings
    may_fail: true # the others are still saved
  - id: collect
    call: graph.collect
    with: { briefs: "{{ briefs.repos }}", answers: "{{ read.items }}" }
result: "{{ collect }}"
