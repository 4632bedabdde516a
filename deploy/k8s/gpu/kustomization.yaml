apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: pbig
resources: [../base]
configMapGenerator:
  - name: pbig
    behavior: merge
    # What a generator has: its pod's limit, and at least this much on its GPU. Set your own GPU's.
    literals: [PBIG_GENERATOR_MEGABYTES=8192, PBIG_GPU_MEGABYTES=15000]
patches:
  - path: on-a-gpu.yaml
    target: {kind: Deployment, name: generator|worker}
  # Workers often outnumber the GPUs, and those that wait for one would hold a rollout up.
  - target: {kind: Deployment, name: worker}
    patch: |-
      - {op: replace, path: /spec/strategy/rollingUpdate/maxUnavailable, value: 100%}
  - target: {kind: ScaledObject, name: generator}
    patch: |-
      - {op: replace, path: /spec/triggers/0/metadata/threshold, value: "32"}
      - {op: replace, path: /spec/maxReplicaCount, value: 8}
