name: reproduce
description: Runs a command until it fails, at most so many times.
inputs:
  command: string
  folder: string
  times: int
  first: { type: bool, default: false } # nothing has been changed yet
steps:
  - id: run
    run: |
      cd "./$KAPELL_FOLDER" || exit 127
      log=$(mktemp)
      # A result that a tool has cached would repeat nothing.
      export GOFLAGS="$GOFLAGS -count=1" TURBO_FORCE=true NX_SKIP_NX_CACHE=true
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
      CI: "true"
    clean: true
    timeout: 2h
    may_fail: true
  - id: said
    call: fix.reproduced
    with: { command: "{{ inputs.command }}", ran: "{{ run }}", first: "{{ inputs.first }}" }
result: "{{ said }}"
