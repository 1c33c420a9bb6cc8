# A six-layer student for a teacher of ../bert_mtl/hasoc.yaml. Text like your nightly input serves best.
extends: ../bert_mtl/hasoc.yaml
model: {encoder: sentence-transformers/all-MiniLM-L6-v2}
train: {lr: 1.0e-4}
distill:
  texts: [hasoc2019, hasoc2020]
