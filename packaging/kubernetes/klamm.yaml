# Three nodes, each a broker and a controller, for clients inside the Kubernetes
# cluster at klamm:9092. They ask for no authentication. It needs Kubernetes 1.28.
apiVersion: v1
kind: Service
metadata:
  name: klamm
  labels: {app.kubernetes.io/name: klamm}
spec:
  selector: {app.kubernetes.io/name: klamm}
  ports:
    - {name: clients, port: 9092, targetPort: clients}
---
apiVersion: v1
kind: Service
metadata:
  name: klamm-nodes
  labels: {app.kubernetes.io/name: klamm}
spec:
  clusterIP: None
  # No node is ready until it has found the others by these names.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: klamm}
  ports:
    - {name: clients, port: 9092, targetPort: clients}
    - {name: controller, port: 9093, targetPort: controller}
    - {name: http, port: 9080, targetPort: http}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: klamm
  labels: {app.kubernetes.io/name: klamm}
spec:
  serviceName: klamm-nodes
  replicas: 3
  # A cluster is founded only when all of its controllers answer, so none can wait for another to be ready.
  podManagementPolicy: Parallel
  # A node is ready before its replicas have caught up. This gives them time before the next one restarts.
  minReadySeconds: 30
  selector:
    matchLabels: {app.kubernetes.io/name: klamm}
  template:
    metadata:
      labels: {app.kubernetes.io/name: klamm}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 120
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      affinity:
        # Replicas cover for each other's unsynced writes only on separate machines.
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: klamm}
      containers:
        - name: klamm
          # Build this from the Dockerfile, and name it where your cluster can pull it.
          # The project publishes no image, so this name must never be pulled as it stands.
          image: klamm:local
          imagePullPolicy: Never
          env:
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: KAFKA_NODE_ID
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}}
            - name: KAFKA_PROCESS_ROLES
              value: broker,controller
            - name: KAFKA_CONTROLLER_QUORUM_VOTERS
              value: 0@klamm-0.klamm-nodes.$(NAMESPACE).svc:9093,1@klamm-1.klamm-nodes.$(NAMESPACE).svc:9093,2@klamm-2.klamm-nodes.$(NAMESPACE).svc:9093
            - name: KAFKA_CONTROLLER_LISTENER_NAMES
              value: CONTROLLER
            - name: KAFKA_LISTENERS
              value: PLAINTEXT://:9092,CONTROLLER://:9093
            - name: KAFKA_ADVERTISED_LISTENERS
              value: PLAINTEXT://$(POD).klamm-nodes.$(NAMESPACE).svc:9092,CONTROLLER://$(POD).klamm-nodes.$(NAMESPACE).svc:9093
            - name: KAFKA_DEFAULT_REPLICATION_FACTOR
              value: "3"
            - name: KAFKA_MIN_INSYNC_REPLICAS
              value: "2"
          ports:
            - {name: clients, containerPort: 9092}
            - {name: controller, containerPort: 9093}
            - {name: http, containerPort: 9080}
          # /healthz passes while a node recovers or waits for the others, so there is no startup probe.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          # The limit counts the page cache, which serves the reads.
          resources:
            requests: {cpu: 500m, memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/klamm}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 100Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: klamm
  labels: {app.kubernetes.io/name: klamm}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: klamm}
---
# Only the nodes may reach a controller. Add a "from" to the second rule to choose the clients.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: klamm
  labels: {app.kubernetes.io/name: klamm}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: klamm}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: klamm}
    - ports:
        - port: clients
        - port: http
