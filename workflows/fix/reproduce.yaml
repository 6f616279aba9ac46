name: reproduce
description: Runs a command until it fails, at most so many times.
inputs:
  command: string
  folder: string
  times: int
steps:
  - id: run
    run: |
      cd "./$KAPELL_FOLDER" || exit 127
      log=$(mktemp)
      run=1
      while [ "$run" -le "$KAPELL_TIMES" ]; do
        sh -c "$KAPELL_COMMAND" >"$log" 2>&1 || {
          code=$?
          cat "$log"
          echo "run $run of $KAPELL_TIMES failed"
          exit "$code"
        }
        run=$((run + 1))
      done
    env:
      KAPELL_FOLDER: "{{ inputs.folder }}"
      KAPELL_COMMAND: "{{ inputs.command }}"
      KAPELL_TIMES: "{{ inputs.times }}"
    timeout: 2h
    may_fail: true
  - id: said
    call: tests.output
    with: { ran: "{{ run }}" }
result: { passed: "{{ run.ok }}", code: "{{ run.code }}", output: "{{ said.value }}" }
