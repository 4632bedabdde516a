apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: from-operator
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: operator}
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector: {matchLabels: {app.kubernetes.io/name: orchestrator}}
      ports: [{port: 7244}]
    - to:
        - podSelector: {matchLabels: {app.kubernetes.io/name: generator}}
      ports: [{port: 7245}]
    - to:
        - podSelector: {matchLabels: {app.kubernetes.io/name: redis}}
      ports: [{port: 6379}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: operator-to-orchestrator
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: orchestrator}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {matchLabels: {app.kubernetes.io/name: operator}}
      ports: [{port: 7244}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: operator-to-generator
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: generator}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {matchLabels: {app.kubernetes.io/name: operator}}
      ports: [{port: 7245}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: operator-to-redis
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: redis}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {matchLabels: {app.kubernetes.io/name: operator}}
      ports: [{port: 6379}]
