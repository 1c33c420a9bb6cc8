# Labels what is new in /shared/incoming every night, on the cluster in cluster.yaml.
# RayCronJob needs the KubeRay operator's feature gate of that name.
apiVersion: ray.io/v1
kind: RayCronJob
metadata:
  name: hsrnn-nightly
spec:
  schedule: "0 2 * * *"
  timeZone: Etc/UTC
  jobTemplate:
    clusterSelector:
      ray.io/cluster: hsrnn
    entrypoint: >-
      /opt/hsrnn-dist/jobs/label.py incoming --model runs/hasoc/model --output labelled
      --device gpu --workers 4
