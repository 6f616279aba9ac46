name: compile-protocol
description: Has a model turn a Markdown protocol into a workflow, which a person then approves.
inputs:
  name: string
  protocol: any # as kapell has read it
  skills: [{ name: string, text: string }]
steps:
  - id: attempt
    description: Turn the protocol into a workflow, which runs once you approve it
    loop: 6
    until: review.ok
    unmet: the protocol has no approved workflow
    stalled: >-
      (review.status == "failed" and not review.comment and "the workflow was rejected")
      or (checked.problems and previous and previous.compiler.workflow == compiler.workflow and "the model gave the same faulty draft again")
      or (checked.problems and round % 6 == 0 and "the model's draft still has faults")
    steps:
      - id: compiler
        session: compiler
        tools: [read]
        agent: ./protocols/compile.md
        output: { workflow: string, notes: [string] }
      - id: checked
        call: protocols.assemble
        with: { protocol: "{{ inputs.protocol }}", draft: "{{ compiler.workflow }}" }
      - id: review
        if: not checked.problems
        approve: ./protocols/review.md
        may_fail: true # a rejection's comment goes back to the model
result:
  workflow: "{{ attempt.checked.workflow if attempt.ok else none }}"
  sha256: "{{ attempt.review.sha256 }}"
report: |
  {% if attempt.ok %}
  {{ inputs.name | md }} is compiled and approved.
  {% endif %}
  {% for problem in attempt.checked.problems or [] %}
  {% if loop.first %}
  The last draft has these faults:
  {% endif %}

  {{ problem | replace("built-in:protocols/", "") | indent(4, true) }}
  {% endfor %}
