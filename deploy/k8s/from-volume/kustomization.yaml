# For moving 0.2.0's volume to the bucket: see docs/deploying.md. List it after `operator`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  # No service may start until the bucket has the files that Redis names.
  - target: {kind: Deployment|ScaledObject}
    patch: '{$patch: delete, apiVersion: v1, kind: Any, metadata: {name: any}}'
  - patch: |-
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: operator}
      spec:
        replicas: 1
        template:
          spec:
            containers:
              - name: shell
                volumeMounts: [{name: old, mountPath: /mnt/old}]
            volumes:
              - name: old
                persistentVolumeClaim: {claimName: home}
