# A head, and up to four spot machines of four GPUs on AWS: ray up cluster/vms.yaml. See docs/clusters.md.
cluster_name: hsrnn
auth_mode: token
max_workers: 4
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false
auth:
  ssh_user: ubuntu

docker:
  image: registry.example.com/hsrnn-dist:0.4.0  # Yours, built from cluster/Dockerfile.
  container_name: hsrnn
  run_options:
    - --ulimit nofile=65536:65536
    - --env HSRNN_STORAGE=s3://YOUR-BUCKET/hsrnn
    - --env AWS_REGION=us-west-2

head_node_type: head
available_node_types:
  # Job drivers run on the head and write all output, so it is not a spot machine.
  head:
    resources: {CPU: 0}
    node_config:
      InstanceType: m6i.2xlarge
      ImageId: &machine_image YOUR-AMI  # With Docker, NVIDIA's container runtime and a driver for torch's CUDA.
      BlockDeviceMappings: &disk
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 300}}
  gpu:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 48, GPU: 4}
    node_config:
      InstanceType: g5.12xlarge
      ImageId: *machine_image
      InstanceMarketOptions: {MarketType: spot}
      BlockDeviceMappings: *disk
      IamInstanceProfile: {Name: YOUR-PROFILE}  # It must let workers read the input bucket.

setup_commands: []
head_setup_commands: []
head_start_ray_commands:
  - ray stop
  - ray start --head --port=6379 --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379
