# The settings of all studies. Change them and run `dvc repro`: only new fits are trained.
# Every key is described in docs/configuration.md of the DOSA repository.

seeds: [0, 1, 2, 3, 4]

# The studies or groups to run. For one run only: DOSA_RUN=extended dvc repro
run: [default]
groups:
  paper: [mll, cmll]
  default: [paper, printed_loss, all_labels, forgetting, digits, digits_continual]
  extended: [default, choices, label_order, outputs, more_tasks, future_work, plus_ablation,
    plus_task_ablation, tuned]

# Your own files, as in {songs: {path: songs.csv, labels: "last:6", tasks: 3}}.
datasets: {}

# A method is an estimator, named by import path, and its arguments. Yours can be mine.Model.
methods:
  dosa:
    estimator: dosa.DOSAClassifier
    args: {n_layers: 3, n_neurons: 20, n_epochs: 100}
    per_dataset:
      flags: {n_layers: 2, n_neurons: 5}
      foodtruck: {n_layers: 2, n_neurons: 5}
      yeast: {n_neurons: 10}
      emotions: {n_neurons: 10}
  sea: {estimator: dosa.SEAClassifier}
  cifdm: {estimator: dosa.CIFDMClassifier}
  plus: {estimator: dosa.DOSAPlusClassifier}
  every_label: {estimator: dosa.baselines.EveryLabel, role: trivial}
  frequent_labels: {estimator: dosa.baselines.FrequentLabels, role: baseline}
  logistic: {estimator: dosa.baselines.TunedLogistic, role: baseline}
  svc: {estimator: dosa.baselines.TunedSVC, role: baseline}
  kernel_ridge: {estimator: dosa.baselines.LaplacianKernelRidge, role: baseline}
  sea_frozen: {estimator: dosa.SEAClassifier, args: {freeze_old: true}, role: contrast}
  sea_true_labels: {estimator: dosa.SEAClassifier, sees: old_labels, role: contrast}
  sea_joint: {estimator: dosa.SEAClassifier, sees: all_tasks, role: reference}
  plus_joint: {estimator: dosa.DOSAPlusClassifier, sees: all_tasks, role: reference}
  logistic_joint: {estimator: dosa.baselines.TunedLogistic, sees: all_tasks, role: reference}

# These join every study that names none, with one seed.
# Joint training joins only the continual ones.
baselines: [every_label, frequent_labels, logistic, svc, kernel_ridge, logistic_joint]

# A study is data sets x methods x a grid of arguments x seeds. Studies share equal fits.
studies:
  mll:
    description: The paper's multi-label experiments.
    datasets: &ten [flags, foodtruck, yeast, emotions, birds, gpositive, gnegative, plant, human, eukaryote]
    labels: paper
    # The slower baselines meet these methods in all_labels and in forgetting.
    baselines: &quick [every_label, frequent_labels, kernel_ridge]
    compare:
      dosa: {loss: [mm, fmm, fmm_grad], n_layers: [1, 2, 3, 4, 5]}
      cifdm: {}
  cmll:
    description: The paper's continual experiments.
    protocol: continual
    datasets: &five [flags, virus, scene, human, eukaryote]
    labels: paper
    order: [file, shuffled]
    baselines: *quick
    compare:
      sea: {loss: [mm, fmm]}
      cifdm: {}
  printed_loss:
    description: The margin loss read literally, with its exponential.
    datasets: *ten
    labels: paper
    compare:
      dosa: {loss: [mm_exp, fmm]}
  all_labels:
    description: DOSA, DOSA+, CIFDM and the baselines on all labels.
    datasets: &twelve [flags, foodtruck, yeast, emotions, birds, gpositive, gnegative, plant, human, eukaryote, virus, scene]
    compare:
      dosa: {loss: [mm, fmm, fmm_balanced]}
      plus: {one_at_a_time: {n_neurons: [256, 2048]}}
      cifdm: {}
  forgetting:
    description: What each learner forgets, and how far it ends from joint training.
    protocol: continual
    datasets: *five
    labels: paper
    order: [file, shuffled]
    compare:
      sea: {loss: [mm, fmm, fmm_balanced]}
      plus: {}
      cifdm: {}
      sea_frozen: {loss: [mm, fmm]}
      sea_true_labels: {loss: [mm, fmm]}
      sea_joint: {loss: [mm, fmm, fmm_balanced]}
      plus_joint: {}
  digits:
    description: A built-in set that needs no download.
    datasets: [digits]
    compare: {dosa: {loss: [mm, fmm, fmm_balanced]}, plus: {}, cifdm: {}}
  digits_continual:
    description: The built-in set, task by task.
    protocol: continual
    datasets: [digits]
    compare: {sea: {loss: [mm, fmm, fmm_balanced]}, plus: {}, cifdm: {}}

  choices:
    description: Each choice that the paper leaves open, varied alone.
    datasets: *ten
    labels: paper
    compare:
      dosa:
        - loss: [mm, fmm]
          one_at_a_time:
            scaling: [standard, none]
            output_leak: [0.5]
            initial_margin: [0.0, 0.5, random]
            batch_size: [16, 128]
            optimizer: [sgd]
            n_steps: [5, 20]
        - loss: [fmm_row, mm_trained, fmm_fixed]
  label_order:
    description: The continual experiments with the labels in a seeded random order.
    protocol: continual
    datasets: *five
    labels: paper
    order: [labels_shuffled]
    compare: {sea: {loss: [mm, fmm]}, cifdm: {}}
  outputs:
    description: Two output layers against one, and spikes against none.
    datasets: *ten
    labels: paper
    compare:
      dosa:
        - {loss: [mm, fmm, fmm_balanced]}
        - {loss: [bce, bce_weighted, focal], dual_output: [true, false]}
        - {loss: [mm, fmm], neuron: relu, encoder: direct, n_steps: 1}
  more_tasks:
    description: The continual methods on seven further sets.
    protocol: continual
    datasets: [yeast, emotions, birds, plant, gpositive, gnegative, foodtruck]
    labels: paper
    order: [file, shuffled]
    compare: {sea: {loss: [mm, fmm, fmm_balanced]}, plus: {}, cifdm: {}}
  future_work:
    description: Distillation between tasks, and a loss that is learned online.
    protocol: continual
    datasets: *five
    labels: paper
    order: [file, shuffled]
    compare:
      sea: {loss: [mm, fmm, fmm_online], old_labels: [hard, soft]}
  plus_ablation:
    description: What each ingredient of DOSA+ adds.
    datasets: *twelve
    compare:
      plus:
        one_at_a_time:
          n_neurons: [0, 8192]
          n_levels: [4]
          spacing: [quantile, even]
          weigh_features: [false]
          tune_thresholds: [false]
  plus_task_ablation:
    description: What DOSA+ gains by contrasting the tasks' rows.
    protocol: continual
    datasets: *five
    labels: paper
    order: [file, shuffled]
    compare:
      plus: {one_at_a_time: {contrast_tasks: [false]}}
  tuned:
    description: DOSA's loss and depth, chosen by cross-validation on the training rows.
    datasets: *ten
    labels: paper
    tune: {folds: 5, metric: macro_f1}
    compare:
      dosa: {loss: [mm, fmm, fmm_balanced], n_layers: [1, 2, 3, 4, 5]}

# Whether a data set that cannot be had is an error. If not, the report marks it as missing.
strict: false

ray:
  address: null  # HOST:PORT of a running cluster; null starts a private Ray. RAY_ADDRESS wins.
  device: auto  # auto: a GPU for the fits that can use one; cpu; cuda: every network on a GPU
  gpus_per_trial: 0.25
  time_limit: null  # seconds that one fit may take

mlflow:
  log_models: false  # keep each fitted model, for mlflow.pyfunc.load_model
