name: do
description: Plans a request as a graph of tasks, runs them, and writes one answer.
inputs:
  request: string
  review: { type: bool, default: false } # a person approves the plan first
  allow_network: { type: bool, default: false }
  permission: { type: read|edit|run, default: run }
  session: { type: string, default: "" } # the session file, which no task may change
  model: { type: string, default: "" } # the planner's, over its role's own
  head_timeout: { type: number, default: 300 } # seconds
  task_timeout: { type: number, default: 600 }
steps:
  - id: decompose
    use: ./tasks-decompose.yaml
    with:
      request: "{{ inputs.request }}"
      review: "{{ inputs.review }}"
      model: "{{ inputs.model }}"
      head_timeout: "{{ inputs.head_timeout }}"

  - id: dispatch
    use: ./tasks-dispatch.yaml
    with:
      request: "{{ inputs.request }}"
      tasks: "{{ decompose.tasks }}"
      allow_network: "{{ inputs.allow_network or inputs.review }}" # a review shows the hosts
      permission: "{{ inputs.permission }}"
      session: "{{ inputs.session }}"
      task_timeout: "{{ inputs.task_timeout }}"

  - id: summarize
    always: true # the run still fails; a resume retries the failed tasks, and then this
    if: dispatch.tasks
    use: ./tasks-summarize.yaml
    with:
      request: "{{ inputs.request }}"
      tasks: "{{ dispatch.tasks }}"
      model: "{{ inputs.model }}"
      head_timeout: "{{ inputs.head_timeout }}"
result: { answer: "{{ summarize.answer }}", tasks: "{{ dispatch.tasks or decompose.tasks or [] }}" }
report: "{{ summarize.report or dispatch.report }}"
