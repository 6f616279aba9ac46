name: tasks-summarize
description: Writes the answer from the tasks' results, and says what failed.
inputs:
  request: { type: string, default: "" }
  tasks: [tasks.Task]
  model: { type: string, default: "" }
  head_timeout: { type: number, default: 300 }
steps:
  - id: writer
    description: Write the answer
    role: head-agent
    tools: [read, search]
    model: "{{ inputs.model }}"
    timeout: "{{ inputs.head_timeout }}"
    agent: ./tasks/answer.md
    output: tasks.Answer
    expect: this.answered
    unmet: the tasks' results were not enough to answer the request
result: { answer: "{{ writer.answer }}" }
report: ./tasks/report.md
