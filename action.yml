name: kapell impact
description: Finds the uses in other services that a pull request breaks. It uses no model, and runs none of the code.
branding:
  icon: git-pull-request
  color: purple

inputs:
  path:
    description: The folder that holds the monorepo, or the checkouts of all the services.
    default: .
  base:
    description: The git revision to compare with. The default is where the pull request branches off.
    default: ""
  fail:
    description: Whether a breaking change fails the step.
    default: "true"
  comment:
    description: Whether to keep a comment on the pull request.
    default: "true"
  token:
    description: The token for the comment. It needs to write pull requests.
    default: ${{ github.token }}
  author:
    description: The login that the token comments as.
    default: github-actions[bot]
  kapell:
    description: A kapell binary to use. Without one, the action builds its own and caches it.
    default: ""

outputs:
  breaking:
    description: How many breaking changes there are.
    value: ${{ steps.impact.outputs.breaking }}

runs:
  using: composite
  steps:
    - name: Name this version of kapell
      id: source
      if: inputs.kapell == ''
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        hash=$(find Cargo.toml Cargo.lock .claude-plugin crates plugin workflows -type f | sort | git hash-object --stdin-paths | git hash-object --stdin)
        echo "hash=$hash" >> "$GITHUB_OUTPUT"
    - name: Restore kapell
      id: cache
      if: inputs.kapell == ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/kapell
        key: kapell-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.hash }}
    - name: Build kapell
      if: inputs.kapell == '' && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      # From the action's own folder, so that the pull request's Cargo settings play no part.
      run: |
        cd "$GITHUB_ACTION_PATH"
        rustup toolchain install 1.95 --profile minimal --no-self-update
        cargo +1.95 install --locked --path crates/kapell --root "$RUNNER_TEMP/kapell" --target-dir "$RUNNER_TEMP/kapell-build"
    # Saved now: at the end of the job it would be lost whenever the check fails.
    - name: Save kapell
      if: inputs.kapell == '' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/kapell
        key: ${{ steps.cache.outputs.cache-primary-key }}
    - name: Compare the contracts
      id: impact
      shell: bash
      env:
        KAPELL: ${{ inputs.kapell }}
        FOLDER: ${{ inputs.path }}
        BASE: ${{ inputs.base }}
        FAIL: ${{ inputs.fail }}
        COMMENT: ${{ inputs.comment }}
        AUTHOR: ${{ inputs.author }}
        GITHUB_TOKEN: ${{ inputs.token }}
      run: |
        "${KAPELL:-$RUNNER_TEMP/kapell/bin/kapell}" -C "$FOLDER" github-action --base="$BASE" --fail="$FAIL" --comment="$COMMENT" --author="$AUTHOR"
