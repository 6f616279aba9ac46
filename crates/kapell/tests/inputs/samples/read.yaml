inputs: { kind: spec|plan }
steps:
  - id: read
    call: deliver.read
    with:
      kind: "{{ inputs.kind }}"
      folders: ["**"]
      work: { title: a, slug: a, commit: "0", spec: spec.md, plan: plan.md }
result:
  gaps: "{{ read.gaps[:3] }}"
  files: "{{ read.tasks[:3] | map(attribute='files') }}"
  title: "{{ read.text | lines | first }}"
