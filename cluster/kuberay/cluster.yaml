# A head, and up to four nodes of four GPUs that start when a job asks for them. See docs/clusters.md.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: hsrnn
spec:
  rayVersion: "2.61.0"
  authOptions:
    mode: token
    secretName: hsrnn-token
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    idleTimeoutSeconds: 300
  # Job drivers run on the head and write all output, so keep it off nodes that get pre-empted.
  headGroupSpec:
    rayStartParams:
      num-cpus: "0"
    template:
      spec:
        restartPolicy: Never
        securityContext: &security
          runAsNonRoot: true
          fsGroup: 1000
        containers:
          - name: ray-head
            image: &image registry.example.com/hsrnn-dist:0.4.0  # Yours, built from cluster/Dockerfile.
            env: &environment
              - {name: HSRNN_STORAGE, value: /shared}
              - {name: HSRNN_DATA, value: /shared/corpora}
              - {name: HF_HOME, value: /shared/huggingface}
            resources:
              requests: {cpu: "4", memory: 32Gi}
              limits: {cpu: "4", memory: 32Gi}
            volumeMounts: &mounts
              - {name: shared, mountPath: /shared}
        volumes: &volumes
          - name: shared
            persistentVolumeClaim: {claimName: hsrnn-shared}
  workerGroupSpecs:
    - groupName: gpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 4
      rayStartParams: {}
      template:
        spec:
          restartPolicy: Never
          securityContext: *security
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          containers:
            - name: ray-worker
              image: *image
              env: *environment
              resources:
                requests: {cpu: "16", memory: 96Gi, nvidia.com/gpu: "4"}
                limits: {cpu: "16", memory: 96Gi, nvidia.com/gpu: "4"}
              volumeMounts: *mounts
          volumes: *volumes
