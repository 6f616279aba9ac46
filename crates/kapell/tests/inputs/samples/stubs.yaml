plan:
  dishes:
    - { id: crème, after: [] }
    - id: soup
      after: [crème]
cook.attempt.taste: Good.
