apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: pbig
resources: [../base]
configMapGenerator:
  - name: pbig
    behavior: merge
    literals: [PBIG_DEVICE=cpu]
