description: Built-in data and small models, in a few minutes. It shows the method and passes no verdict.
# Each notebook's `parameters` cell holds the demo's values.
notebooks:
  01_robustness:
  02_in_the_wild:
  03_efficiency:
  04_attention:
  05_stimuli:
  06_representations:
  07_human_alignment:
  08_batik:
  09_your_images:  # less than the notebook gives a user's folder
    own_models: [resnet18.a1_in1k, lbp]
    robustness_per_class: 3
    changes: {rotation: [45], scale: [1.6]}
  10_claims:
