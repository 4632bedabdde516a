# KEDA owns the replica counts, through HorizontalPodAutoscalers that it makes: add none of your own.
# Each threshold is for one replica.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: orchestrator
spec:
  scaleTargetRef: {name: orchestrator}
  minReplicaCount: 2
  maxReplicaCount: 40
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus.monitoring.svc:9090
        # Half of PBIG_MAX_LOAD, at which newcomers start to wait.
        query: sum(avg_over_time(pbig_orchestrator_load[1m]))
        threshold: "2"
        ignoreNullValues: "false"
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: generator
spec:
  scaleTargetRef: {name: generator}
  minReplicaCount: 2
  maxReplicaCount: 80
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus.monitoring.svc:9090
        # Images in hand. One answer on the page takes five.
        query: sum(avg_over_time(pbig_generator_load[1m]))
        threshold: "3"
        ignoreNullValues: "false"
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: reward
spec:
  scaleTargetRef: {name: reward}
  minReplicaCount: 2
  maxReplicaCount: 60
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus.monitoring.svc:9090
        # Steps in hand.
        query: sum(avg_over_time(pbig_reward_load[1m]))
        threshold: "0.7"
        ignoreNullValues: "false"
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: worker
spec:
  scaleTargetRef: {name: worker}
  minReplicaCount: 0
  maxReplicaCount: 4
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus.monitoring.svc:9090
        # Queued plus running, so that a busy worker stays: the length of Redis's queue would
        # leave running jobs out. Every orchestrator reports the same.
        query: sum(max by (status) (pbig_jobs))
        threshold: "1"
        ignoreNullValues: "false"
