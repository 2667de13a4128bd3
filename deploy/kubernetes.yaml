# A server, and optimizers that KEDA scales on its backlog, down to zero. See docs/guides/deployment.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: moulin
spec:
  # Each server has a queue of its own, so an optimizer must always reach the same one.
  replicas: 1
  strategy: { type: Recreate }
  selector:
    matchLabels: { app.kubernetes.io/name: moulin, app.kubernetes.io/component: server }
  template:
    metadata:
      labels: { app.kubernetes.io/name: moulin, app.kubernetes.io/component: server }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      containers:
        - name: server
          image: moulin
          args:
            - --warehouse=$(WAREHOUSE)
            - --memory=3GB
            - serve
            - --http=0.0.0.0:8181
            - --flight=0.0.0.0:8815
            - --postgres=0.0.0.0:5433
            - --max-optimizers=0
          env:
            - { name: MOULIN_LAKE, valueFrom: { secretKeyRef: { name: moulin, key: lake } } }
            - { name: WAREHOUSE, valueFrom: { secretKeyRef: { name: moulin, key: warehouse } } }
            - { name: READ_TOKEN, valueFrom: { secretKeyRef: { name: moulin, key: read-token } } }
            - { name: WRITE_TOKEN, valueFrom: { secretKeyRef: { name: moulin, key: write-token } } }
            - { name: MOULIN_TOKENS, value: "read-only:$(READ_TOKEN),read-write:$(WRITE_TOKEN)" }
          envFrom:
            - secretRef: { name: moulin-storage, optional: true }
          ports:
            - { name: http, containerPort: 8181 }
            - { name: flight, containerPort: 8815 }
            - { name: postgres, containerPort: 5433 }
          readinessProbe:
            httpGet: { path: /healthz, port: http }
          resources:
            requests: { cpu: "1", memory: 4Gi }
            limits: { memory: 4Gi }
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
---
apiVersion: v1
kind: Service
metadata:
  name: moulin
spec:
  selector: { app.kubernetes.io/name: moulin, app.kubernetes.io/component: server }
  ports:
    - { name: http, port: 8181, targetPort: http }
    - { name: flight, port: 8815, targetPort: flight }
    - { name: postgres, port: 5433, targetPort: postgres }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: moulin-optimizer
spec:
  # KEDA sets the number of replicas.
  selector:
    matchLabels: { app.kubernetes.io/name: moulin, app.kubernetes.io/component: optimizer }
  template:
    metadata:
      labels: { app.kubernetes.io/name: moulin, app.kubernetes.io/component: optimizer }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      containers:
        - name: optimizer
          image: moulin
          args:
            - --threads=2
            - --memory=3GB
            - optimizer
            - --service=http://moulin:8181
            - --vcluster=DEFAULT
          env:
            - { name: MOULIN_TOKEN, valueFrom: { secretKeyRef: { name: moulin, key: write-token } } }
          envFrom:
            - secretRef: { name: moulin-storage, optional: true }
          resources:
            requests: { cpu: "2", memory: 4Gi }
            limits: { memory: 4Gi }
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: moulin
spec:
  secretTargetRef:
    - { parameter: token, name: moulin, key: read-token }
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: moulin-optimizer
spec:
  scaleTargetRef: { name: moulin-optimizer }
  minReplicaCount: 0
  maxReplicaCount: 8
  pollingInterval: 10
  # The backlog counts running tasks too, so the last optimizer goes only after this many seconds without any.
  cooldownPeriod: 300
  triggers:
    - type: metrics-api
      metadata:
        # KEDA asks from its own namespace, so this names the server's, which is moulin.
        url: http://moulin.moulin.svc:8181/optimizer/backlog?vcluster=DEFAULT
        valueLocation: tasks
        targetValue: "1"
        authMode: bearer
      authenticationRef: { name: moulin }
