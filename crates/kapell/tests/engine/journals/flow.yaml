# The workflow of the saved journals. To save a new format's, run it in an empty folder with
# `--no-sandbox --stubs stubs.yaml`, and copy the waiting run's journal.db.
name: saved
steps:
  - id: rows
    each: [a, b]
    key: item
    loop: 3
    until: round == 2
    steps:
      - { id: say, run: [printf, "{{ item }}{{ round }}"] }
  - id: slow
    timeout: 200ms
    may_fail: true
    steps:
      - { id: sleep, run: sleep 60 }
      - { id: late, run: "true" }
  - { id: skipped, if: "false", stop: never }
  - { id: ask, agent: Say something }
  - { id: gate, approve: Go on? }
  - { id: last, agent: Say more }
result:
  words: "{{ (rows.items[0].rounds + rows.items[1].rounds) | map(attribute='say.stdout') | list }}"
  late: "{{ slow.late.status }}"
  said: "{{ ask.text }}"
  last: "{{ last.text }}"
