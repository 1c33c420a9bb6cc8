# Corpora, runs, labels and downloaded encoders, which every pod mounts at /shared.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: hsrnn-shared
spec:
  accessModes: [ReadWriteMany]
  storageClassName: shared  # Yours: one that gives ReadWriteMany and file locks, such as NFS 4 or EFS.
  resources:
    requests:
      storage: 500Gi
