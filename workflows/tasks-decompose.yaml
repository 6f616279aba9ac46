name: tasks-decompose
description: Plans a request as a graph of tasks, or amends such a plan.
inputs:
  request: string
  tasks: { type: [tasks.Task], default: [] } # the plan to amend
  amendment: { type: string, default: "" }
  review: { type: bool, default: false }
  model: { type: string, default: "" }
  head_timeout: { type: number, default: 300 }
steps:
  - id: draft
    description: Plan the tasks
    loop: 10
    until: review.status != "failed" or not review.comment # a rejection with a comment amends the plan
    unmet: the plan was sent back ten times
    steps:
      - id: planner
        role: head-agent
        tools: [read, search, shell]
        session: planner
        model: "{{ inputs.model }}"
        timeout: "{{ inputs.head_timeout }}"
        agent: ./tasks/plan.md
        output: tasks.Plan # a cycle, duplicate or unknown id goes back to the planner
      - id: plan
        call: tasks.adopt
        with: { plan: "{{ planner }}", earlier: "{{ inputs.tasks }}" }
      - id: review
        if: inputs.review
        approve: ./tasks/review.md
        may_fail: true

  - id: rejected
    if: draft.review.status == "failed"
    stop: The plan was rejected.
result: { tasks: "{{ draft.plan.tasks or [] }}" }
report: |
  {% from "./tasks/parts.md" import listing %}
  {{ listing(draft.plan.tasks or []) }}
