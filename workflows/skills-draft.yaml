name: skills-draft
description: Drafts a chain definition from a skill's own text, for a person to review.
inputs:
  name: string
  skill: string # the text of its SKILL.md
  skills: [{ name: string, description: string }] # what phases may use
steps:
  - id: draft
    description: Draft a chain, and check it
    loop: 3
    until: not checked.problems
    unmet: the model's third draft still has faults
    steps:
      - id: author
        session: author
        tools: [read]
        agent: ./chains/draft.md
        output:
          description: string
          phases:
            - id: string
              name: string
              skill: string?
              intent: string
              reason: string
              risk: low|medium|high
              pass_context_forward: bool
              mandatory: bool?
              query_suffix: string?
              on_phase_complete: string?
              _hitl_note: string?
      - id: checked
        call: chains.validate
        with:
          name: "{{ inputs.name }}"
          description: "{{ author.description }}"
          phases: "{{ author.phases }}"
          skills: "{{ inputs.skills | map(attribute='name') | list }}"
result: { definition: "{{ draft.checked.definition if draft.ok else none }}" }
report: ./chains/review.md
