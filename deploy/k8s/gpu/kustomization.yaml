apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: pbig
resources: [../base]
patches:
  - path: on-a-gpu.yaml
    target: {kind: Deployment, name: generator|worker}
  - target: {kind: ScaledObject, name: generator}
    patch: |-
      - {op: replace, path: /spec/triggers/0/metadata/threshold, value: "32"}
      - {op: replace, path: /spec/maxReplicaCount, value: 8}
