# The settings of all studies. Change them and run `dvc repro`: only new fits are trained.
# Every key is described in docs/configuration.md of the DOSA repository.

seeds: [0, 1, 2, 3, 4]

# The studies or groups to run. For one run only: DOSA_RUN=extended dvc repro
run: [default]
groups:
  paper: [mll, cmll]
  default: [paper, printed_loss, all_labels, forgetting, digits, digits_continual]
  extended: [default, choices, label_order, outputs, more_tasks, future_work, plus_ablation,
    plus_task_ablation, plus_word_ablation, plus_class_ablation, recipe_ablation, tuned, search,
    statistics_tasks]
  benchmark: [benchmark_small, benchmark_large, benchmark_incremental, statistics_ablation]
  sequences: [qtdb, jsb, nottingham, aras, aras_continual]
  starter: [all_labels, forgetting]  # `dosa init --data` turns these to your file
# Studies that the report ranks together, if they ran. The front page tells of the first two.
leaderboards:
  benchmark:
    title: The benchmark, all labels at once
    studies: [benchmark_small, benchmark_large]
    under_test: plus
    description: &caveat
      Earlier trials on these test sets informed the design of DOSA+, so its scores may be too high.
  class_incremental:
    title: Class-incremental learning
    studies: [benchmark_incremental]
    under_test: plus
    description: *caveat
  plain:
    title: The paper's data, all labels at once
    studies: [all_labels]
    under_test: plus
    description: *caveat
  continual:
    title: The paper's continual protocol
    studies: [forgetting, more_tasks]
    under_test: plus
    description: *caveat
  qtdb: {title: Parts of a heartbeat, studies: [qtdb], under_test: sequence_dosa}
  aras: {title: Activities at home, studies: [aras], under_test: sequence_dosa, metrics: [macro_f1]}
  jsb: {title: The next chord of a chorale, studies: [jsb], under_test: sequence_dosa}
  nottingham: {title: The next notes of a folk tune, studies: [nottingham], under_test: sequence_dosa}
  aras_continual:
    title: New activities in each block of days
    studies: [aras_continual]
    under_test: sequence_dosa
    metrics: [macro_f1]

# Your own files, as in {songs: {path: songs.csv, labels: "last:6", tasks: 3}}.
datasets: {}

# A method is an estimator, named by import path, and its arguments. Yours can be mine.Model.
# The report shows it under its `name`.
methods:
  dosa:
    name: DOSA
    estimator: dosa.DOSAClassifier
    args: {n_layers: 3, n_neurons: 20, n_epochs: 100}
    per_dataset:
      flags: {n_layers: 2, n_neurons: 5}
      foodtruck: {n_layers: 2, n_neurons: 5}
      yeast: {n_neurons: 10}
      emotions: {n_neurons: 10}
  recommended: {name: recommended DOSA, estimator: dosa.DOSAClassifier.recommended}
  sea: {name: SEA, estimator: dosa.SEAClassifier}
  cifdm: {name: CIFDM, estimator: dosa.CIFDMClassifier}
  plus: {name: DOSA+, estimator: dosa.DOSAPlusClassifier}
  every_label: {name: all-positive baseline, estimator: dosa.baselines.EveryLabel, role: trivial}
  frequent_labels:
    name: frequent-labels baseline
    estimator: dosa.baselines.FrequentLabels
    role: baseline
  logistic: {name: logistic regression, estimator: dosa.baselines.TunedLogistic, role: baseline}
  svc: {name: SVC, estimator: dosa.baselines.TunedSVC, role: baseline}
  kernel_ridge:
    name: Laplacian kernel ridge
    estimator: dosa.baselines.LaplacianKernelRidge
    role: baseline
  cosine_kernel_ridge:
    name: cosine kernel ridge
    estimator: dosa.baselines.CosineKernelRidge
    role: baseline
  tfidf_logistic:
    name: tf-idf logistic regression
    estimator: dosa.baselines.TfidfLogistic
    role: baseline
  mlp: {name: MLP, estimator: dosa.baselines.MLP, role: baseline}
  extra_trees: {name: extra trees, estimator: dosa.baselines.ExtraTrees, role: baseline}
  fine_tuning:
    name: fine-tuning
    estimator: dosa.continual.FineTuning
    args: &wrapped
      estimator:
        estimator: dosa.SEAClassifier.recommended
        # The epochs were chosen on held-out training rows. mAP needs no thresholds.
        args: {n_epochs: 10, threshold_folds: 0}
  replay: {estimator: dosa.continual.Replay, args: *wrapped}
  prs: {name: PRS, estimator: dosa.continual.PRS, args: *wrapped}
  der: {name: DER++, estimator: dosa.continual.DERPlusPlus, args: *wrapped}
  lwf: {name: LwF, estimator: dosa.continual.LwF, args: *wrapped}
  ewc: {name: EWC, estimator: dosa.continual.EWC, args: *wrapped}
  l3a: {name: L3A, estimator: dosa.continual.L3A}
  statistics_replay:
    name: statistics replay
    estimator: dosa.continual.StatisticsReplay
    args:
      estimator:
        estimator: dosa.SEAClassifier.recommended
        args: {n_epochs: 16, threshold_folds: 0}
  network_joint:
    name: joint network
    estimator: dosa.SEAClassifier.recommended
    args: {threshold_folds: 0}
    sees: all_tasks
    role: reference
  sea_frozen:
    name: frozen SEA
    estimator: dosa.SEAClassifier
    args: {freeze_old: true}
    role: contrast
  sea_true_labels:
    name: SEA with true old labels
    estimator: dosa.SEAClassifier
    sees: old_labels
    role: contrast
  sea_joint: {name: joint SEA, estimator: dosa.SEAClassifier, sees: all_tasks, role: reference}
  plus_joint:
    name: joint DOSA+
    estimator: dosa.DOSAPlusClassifier
    sees: all_tasks
    role: reference
  logistic_joint:
    name: joint logistic regression
    estimator: dosa.baselines.TunedLogistic
    sees: all_tasks
    role: reference
  sequence_dosa:
    name: sequence DOSA
    estimator: dosa.DOSASequenceClassifier
    per_dataset:  # these and the GRU's were chosen on validation rows
      qtdb: {n_neurons: 256, n_epochs: 8, piece_steps: 326, dropout: 0.4, weight_decay: 0.02,
        learning_rate: 0.01}
      jsb: {n_neurons: 256, n_epochs: 25, weight_decay: 0.2, input_dropout: 0.05}
      nottingham: {n_neurons: 384, n_epochs: 18, piece_steps: 32, batch_size: 32, dropout: 0.25,
        weight_decay: 0.15, learning_rate: 0.01}
      aras: &on_aras {n_neurons: 256, weight_decay: 0.3}
  sequence_joint:
    name: joint sequence DOSA
    estimator: dosa.DOSASequenceClassifier
    per_dataset: {aras: *on_aras}
    sees: all_tasks
    role: reference
  gru:
    name: GRU
    estimator: dosa.baselines.GRU
    per_dataset:
      qtdb: {n_neurons: 64, n_epochs: 10, piece_steps: 131, batch_size: 32, dropout: 0.2,
        weight_decay: 0.05, learning_rate: 0.015}
      jsb: {n_epochs: 20, dropout: 0.4, input_dropout: 0.1, weight_decay: 0.3, learning_rate: 0.01}
      nottingham: {n_epochs: 14, piece_steps: 32, batch_size: 16, dropout: 0.2, weight_decay: 0.05,
        learning_rate: 0.01}
      aras: {n_epochs: 20, dropout: 0.2, weight_decay: 0.3, learning_rate: 0.01}
    role: baseline
  plus_on_traces:
    name: DOSA+ on traces
    estimator: dosa.baselines.OnTraces
    args: {estimator: {estimator: dosa.DOSAPlusClassifier}, max_steps: 35000}  # for time
    role: baseline
  trees_on_traces:
    name: extra trees on traces
    estimator: dosa.baselines.OnTraces
    args:
      estimator: &trees {estimator: dosa.baselines.ExtraTrees, args: {n_trees: 50}}
      max_steps: 35000
    per_dataset:
      jsb: &music  # the leaves' size was chosen on held-out training rows of jsb
        estimator: {estimator: dosa.baselines.ExtraTrees, args: {n_trees: 50, min_samples_leaf: 10}}
      nottingham: *music
    role: baseline
  trees_without_memory:
    name: extra trees without memory
    estimator: dosa.baselines.OnTraces
    args: {estimator: *trees, max_steps: 35000, time_constants: []}
    role: baseline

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
      recommended: {}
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
  statistics_tasks:
    description: Statistics replay in the paper's continual protocol.
    under_test: statistics_replay
    protocol: continual
    datasets: *five
    labels: paper
    order: [file, shuffled]
    baselines: [every_label]
    compare:
      statistics_replay: {estimator__threshold_folds: 3}
      sea: {loss: [mm, fmm, fmm_balanced]}
      cifdm: {}
      plus: {}
  plus_ablation:
    description: What each ingredient of DOSA+ adds.
    under_test: plus
    datasets: *twelve
    compare:
      plus:
        one_at_a_time:
          n_neurons: [0]
          n_levels: [4]
          weigh_features: [false]
          tune_thresholds: [false]
  plus_task_ablation:
    description: What DOSA+ gains by contrasting the tasks' rows.
    under_test: plus
    protocol: continual
    datasets: *five
    labels: paper
    order: [file, shuffled]
    compare:
      plus: {one_at_a_time: {contrast_tasks: [false]}}
  plus_word_ablation:
    description: What DOSA+ gains on bags of words.
    under_test: plus
    datasets: [medical, enron, yahoo_recreation, reuters_k500]
    seeds: [0, 1]
    baselines: [every_label]
    compare:
      plus: {one_at_a_time: {normalise_words: [false], weigh_features: [false], n_neurons: [0]}}
  plus_class_ablation:
    description: What DOSA+ gains from sums over the tasks in class-incremental learning.
    under_test: plus
    protocol: class_incremental
    datasets: [yeast, emotions, scene, birds, medical, enron]
    headline: mean_average_precision
    seeds: [0, 1]
    baselines: [every_label]
    compare:
      plus: {one_at_a_time: {other_rows: [unknown]}}
  recipe_ablation:
    description: What each of our recommended settings adds to the paper's.
    under_test: recommended
    datasets: *twelve
    seeds: [0, 1, 2]
    baselines: [every_label]
    compare:
      dosa: {threshold_folds: [0, 3]}
      recommended:
        - one_at_a_time:
            threshold_folds: [0]
            n_neurons: [20]
            schedule: [constant]
            readout: [mean]
            weight_decay: [0.0]
            dual_output: [false]
        - {encoder: poisson, scaling: minmax}
        - {loss: fmm, output_bias: random}
        - {dropout: 0.0, input_dropout: 0.0}
        - {hidden_bias: 0.0, output_bias: random}
        - {neuron: relu, n_steps: 1, hidden_bias: 0.0}
  tuned:
    description: DOSA's loss and depth, chosen by cross-validation on the training rows.
    datasets: *ten
    labels: paper
    tune: {folds: 5, metric: macro_f1}
    compare:
      dosa: {loss: [mm, fmm, fmm_balanced], n_layers: [1, 2, 3, 4, 5]}
  search:
    description: DOSA's learning rate and width, searched by Optuna and stopped early by ASHA.
    datasets: [emotions]
    tune: {search: optuna, num_samples: 50, scheduler: asha, folds: 5}
    compare:
      dosa:
        learning_rate: {loguniform: [0.00001, 0.1]}
        n_neurons: [16, 64]
        loss: fmm_balanced
        n_layers: 1

  benchmark_small:
    description: All labels at once, on eleven small sets.
    datasets: [flags, foodtruck, yeast, emotions, birds, gpositive, gnegative, plant, human, virus, scene]
    baselines: &one_fit [every_label, cosine_kernel_ridge, tfidf_logistic]
    limits: &limits {seconds: 600, gigabytes: 3.5}
    compare: &leaders {plus: {}, recommended: {}, mlp: {}, extra_trees: {}}
  benchmark_large:
    description: All labels at once, on twelve larger sparse sets.
    datasets: [medical, enron, yahoo_recreation, reuters_k500, corel5k, eukaryote_go, bibtex, yelp,
      ohsumed, ng20, delicious, tmc2007_500]
    seeds: [0]
    baselines: *one_fit
    limits: *limits
    compare: *leaders
  benchmark_incremental:
    description: Class-incremental learning, in five tasks and three label orders.
    protocol: class_incremental
    datasets: &incremental [yeast, emotions, scene, birds, human, enron, medical, yahoo_recreation,
      reuters_k500, bibtex]
    tasks: 5
    label_orders: 3
    headline: mean_average_precision
    seeds: [0]
    baselines: [every_label]
    limits: *limits
    tune: {validation: 0.2}  # each rival's main setting, from two values
    compare:
      fine_tuning: {old_labels: [ignore, negative]}
      replay: {unshown: [ignore, negative]}
      prs: {unshown: [ignore, negative]}
      der: {unshown: [ignore, negative]}
      lwf: {strength: [1.0, 4.0]}
      ewc: {strength: [100.0, 1000.0]}
      l3a: {ridge: [1.0, 3.0]}
      statistics_replay: {}
      plus: {}
      network_joint: {}
      plus_joint: {}
  statistics_ablation:
    description: What each part of statistics replay adds, in one label order.
    under_test: statistics_replay
    protocol: class_incremental
    datasets: *incremental
    tasks: 5
    label_orders: 1
    headline: mean_average_precision
    seeds: [0]
    baselines: [every_label]
    compare:
      statistics_replay:
        one_at_a_time:
          ridge_share: [0.0, 1.0]
          drawn_share: [0.0]
          n_draws: [1]
          estimator__threshold_folds: [3]

  qtdb:
    description: The part of a heartbeat at each step, from spikes.
    datasets: [qtdb]
    headline: top_label_accuracy
    seeds: &three [0, 1, 2]
    baselines: &sequence_rivals [gru, plus_on_traces, trees_on_traces, trees_without_memory]
    compare: {sequence_dosa: {}}
  jsb:
    description: The next chord of a chorale by Bach.
    datasets: [jsb]
    headline: negative_log_likelihood
    seeds: *three
    baselines: *sequence_rivals
    compare: {sequence_dosa: {}, gru: {}}
  nottingham:
    description: The next notes of a folk tune.
    datasets: [nottingham]
    headline: negative_log_likelihood
    seeds: *three
    baselines: *sequence_rivals
    compare: {sequence_dosa: {}}
  aras:
    description: What two residents do in each minute, from the sensors of their home.
    datasets: [aras]
    headline: mean_average_precision
    seeds: *three
    baselines: *sequence_rivals
    compare: {sequence_dosa: {}, gru: {}}
  aras_continual:
    description: The paper's protocol on aras, where each block of days brings new activities.
    protocol: continual
    datasets: [aras]
    headline: mean_average_precision
    seeds: *three
    baselines: *sequence_rivals
    compare: {sequence_dosa: {}, sequence_joint: {}}

# Whether a data set that cannot be had is an error. If not, the report marks it as missing.
strict: false

ray:
  address: null  # HOST:PORT of a running cluster; null starts a private Ray. RAY_ADDRESS wins.
  device: auto  # auto: a GPU for the fits that can use one; cpu; cuda: every network on a GPU
  gpus_per_trial: 0.25
  time_limit: null  # seconds that one fit may take
  in_process: false  # run the fits without Ray, so that breakpoint() and print work

mlflow:
  log_models: false  # keep each fitted model, for mlflow.pyfunc.load_model
