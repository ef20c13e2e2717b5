# plan -> videos -> train (one per run) -> evaluate -> figures. Edit params.yaml, not this file.
vars:
  - tool: env PATH=".venv/bin:$PATH" undistracted  # also works when .venv is not activated
  - code: src/undistracted

stages:
  plan:
    cmd: ${tool} plan
    deps:
      - params.yaml
      - objectives
      - ${code}/conf
      - ${code}/config.py
      - ${code}/compose.py
      - ${code}/envs/tasks.py
      - ${code}/models/objectives
      - ${code}/pipeline
    outs:
      - results/${study.name}/plan
      - results/${study.name}/clips: {cache: false}

  videos:
    cmd: >-
      ${tool} notebook notebooks/videos.ipynb 'results/${study.name}/notebooks/videos.ipynb'
      'folder=results/${study.name}'
    deps:
      - results/${study.name}/plan/videos.json
      - results/${study.name}/clips/train
      - results/${study.name}/clips/test
      - notebooks/videos.ipynb
      - ${code}/envs/videos
      - ${code}/pipeline/videos.py
    outs:
      - results/${study.name}/videos

  train_crafter: &train
    matrix: &crafter
      task: ${study.crafter.tasks}
      variant: ${study.crafter.variants}
      seed: ${study.crafter.seeds}
    cmd: >-
      ${tool} notebook notebooks/train.ipynb 'results/${study.name}/notebooks/train-${key}.ipynb'
      'config=results/${study.name}/plan/${key}.yaml' 'out=results/${study.name}/runs/${key}'
    deps:
      - results/${study.name}/plan/${key}.yaml
      - notebooks/train.ipynb
      - objectives
      - ${code}/agents
      - ${code}/envs
      - ${code}/models
      - ${code}/training
      - ${code}/config.py
      - ${code}/records.py
      - ${code}/schema.py
    outs:
      - results/${study.name}/runs/${key}

  train_control: &train_with_videos
    <<: *train
    matrix: &control
      task: ${study.control.tasks}
      variant: ${study.control.variants}
      seed: ${study.control.seeds}
    deps:
      - results/${study.name}/videos
      - results/${study.name}/plan/${key}.yaml
      - notebooks/train.ipynb
      - objectives
      - ${code}/agents
      - ${code}/envs
      - ${code}/models
      - ${code}/training
      - ${code}/config.py
      - ${code}/records.py
      - ${code}/schema.py

  train_ablation:
    <<: *train_with_videos
    matrix: &ablation
      task: ${study.ablation.tasks}
      variant: ${study.ablation.variants}
      seed: ${study.ablation.seeds}

  evaluate_crafter: &evaluate
    matrix: *crafter
    cmd: >-
      ${tool} notebook notebooks/evaluate.ipynb 'results/${study.name}/notebooks/evaluate-${key}.ipynb'
      'run=results/${study.name}/runs/${key}' 'out=results/${study.name}/evaluation/${key}'
      'plan=results/${study.name}/plan/${key}.json'
    deps:
      - results/${study.name}/plan/${key}.json
      - results/${study.name}/runs/${key}
      - notebooks/evaluate.ipynb
      - ${code}/evaluation.py
      - ${code}/probes.py
    outs:
      - results/${study.name}/evaluation/${key}

  evaluate_control:
    <<: *evaluate
    matrix: *control

  evaluate_ablation:
    <<: *evaluate
    matrix: *ablation

  figures:
    cmd: >-
      ${tool} notebook notebooks/figures.ipynb 'results/${study.name}/notebooks/figures.ipynb'
      'folder=results/${study.name}'
    deps:
      - results/${study.name}/plan
      - results/${study.name}/videos
      - results/${study.name}/runs
      - results/${study.name}/evaluation
      - notebooks/figures.ipynb
      - ${code}/analysis
    outs:
      - results/${study.name}/figures
      - results/${study.name}/tables
      - results/${study.name}/index.html
    metrics:
      - results/${study.name}/metrics.json
    plots:
      - results/${study.name}/curves.csv:
          template: .dvc/plots/curves.json
