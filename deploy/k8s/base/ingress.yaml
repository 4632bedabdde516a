# Have your controller allow bodies of 20 MB, for uploads.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: pbig
spec:
  tls:
    - hosts: [pbig.example.com]
      secretName: pbig-public-tls
  rules:
    - host: pbig.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: orchestrator, port: {name: http}}
