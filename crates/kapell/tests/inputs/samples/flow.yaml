name: menu
inputs:
  place: { type: string, default: Café }
  size: { type: 1..10, default: 2 }
  tags: "[hot|cold]?"
x-retry: &retry { may_fail: true, timeout: 90s }
steps:
  - id: plan
    agent: ./prompt.md
    role: critic
    output:
      dishes: [{ id: string, after: [string], note?: string }]
  - id: cook
    each: plan.dishes
    key: item.id
    after: item.after
    steps:
      - id: attempt
        loop: 2
        until: taste.ok
        unmet: "{{ this.rounds | length }} rounds"
        steps:
          - id: taste
            <<: *retry
            agent: |
              Taste {{ item.id | fence('dish') }}
              {% if previous %}again{% endif %}
result:
  text: |
    {{ inputs.place }} serves
    {{ cook.items | map(attribute='key') | join(' and ') }}
report: ./prompt.md
