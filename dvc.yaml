# Edit params.yaml, not this file. Outputs persist, so that DVC never deletes a run.
vars:
  # Also without .venv activated, and with the source of the copy in which `dvc exp run --queue` works.
  - tool: env PATH=".venv/bin:$PATH" PYTHONPATH="$PWD/src:$PYTHONPATH" undistracted
  - code: src/undistracted

stages:
  plan:
    cmd: ${tool} plan
    params:
      - params.yaml:
    deps: [objectives, encoders, "${code}"]
    outs:
      - results/${study}/plan: &in_place {cache: false, persist: true}
      - results/${study}/watched: *in_place
      - results/${study}/clips: *in_place

  videos:
    cmd: ${tool} notebook notebooks/stages/videos.ipynb results/${study}/notebooks/videos.ipynb folder=results/${study}
    deps:
      - results/${study}/plan/videos.json
      - results/${study}/clips/train
      - results/${study}/clips/test
      - ${code}/envs/videos
    outs:
      - results/${study}/videos: *in_place

  train:
    cmd: ${tool} stage train
    deps: ["results/${study}/plan", "results/${study}/videos"]
    outs:
      - results/store/runs: {persist: true}
      - results/${study}/trained.json: *in_place

  evaluate:
    cmd: ${tool} stage evaluate
    deps: ["results/${study}/plan", "results/${study}/trained.json", "${code}/evaluation"]
    outs:
      - results/store/evaluations: {persist: true}
      - results/${study}/evaluated.json: *in_place

  figures:
    cmd: ${tool} notebook notebooks/figures.ipynb results/${study}/notebooks/figures.ipynb folder=results/${study}
    deps:
      - results/${study}/plan
      - results/${study}/watched
      - results/${study}/trained.json
      - results/${study}/evaluated.json
      - notebooks/figures.ipynb
      - ${code}/analysis
    outs:
      - results/${study}/figures: *in_place
      - results/${study}/tables: *in_place
      - results/${study}/index.html: *in_place
    metrics:
      - results/${study}/metrics.json: {persist: true}
    plots:
      - results/${study}/curves.csv: {persist: true, template: .dvc/plots/curves.json}
