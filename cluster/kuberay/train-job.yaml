# Trains on eight GPUs of the cluster in cluster.yaml. Deleted and applied again, it resumes.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: hsrnn-train
spec:
  clusterSelector:
    ray.io/cluster: hsrnn
  entrypoint: >-
    /opt/hsrnn-dist/jobs/train.py /opt/hsrnn-dist/configs/bert_mtl/hasoc.yaml
    cluster.device=gpu cluster.workers=8 --output runs/hasoc
