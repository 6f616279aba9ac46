name: tasks-dispatch
description: Runs each open task as soon as its dependencies are done.
inputs:
  request: { type: string, default: "" }
  tasks: [tasks.Task]
  allow_network: { type: bool, default: false }
  permission: { type: read|edit|run, default: run }
  session: { type: string, default: "" } # the session file, which no task may change
  task_timeout: { type: number, default: 600 }
steps:
  - id: assigned
    call: tasks.assign
    with:
      tasks: "{{ inputs.tasks }}"
      permission: "{{ inputs.permission }}"
      session: "{{ inputs.session }}"

  - id: network
    if: not inputs.allow_network and assigned.tasks | selectattr("network") | list
    approve: ./tasks/network.md
    may_fail: true # after a no, the tasks run without it

  - id: work
    description: Run each open task
    each: assigned.tasks
    key: item.task.id
    after: item.after
    role: sub-agent
    tools: "{{ item.tools }}"
    write: "{{ item.scope }}"
    network: "{{ item.network if inputs.allow_network or network.ok else [] }}"
    timeout: "{{ inputs.task_timeout }}"
    agent: ./tasks/task.md
    output: tasks.Outcome
    expect: this.done and (this.diff or not item.must_change)
    unmet: >-
      {{ "it was reported as done, but none of its files changed" if this.done else "not done: " ~ this.result }}

  - id: outcome
    always: true
    call: tasks.collect
    with: { tasks: "{{ inputs.tasks }}", attempts: "{{ work.items }}" }
    expect: this.complete or not work.ok # a task that a person skipped holds others back
    unmet: Some tasks wait for one that is marked `skipped`. Change that in the session file, and dispatch again.
result: { tasks: "{{ outcome.tasks or [] }}" }
report: |
  {% from "./tasks/parts.md" import outcomes %}
  {{ outcomes(outcome.tasks or []) }}
