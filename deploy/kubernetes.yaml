# Two consoles that share their streams. Set the image and the settings, and create the
# Secret "garnish", before you apply this. See docs/deploy.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: garnish
data:
  application.properties: |
    garnish.kafka.brokers=kafka.example.com:9093
    garnish.kafka.tls.enabled=true
    garnish.kafka.sasl.mechanism=SCRAM-SHA-512
    garnish.kafka.sasl.username=garnish
    garnish.kafka.sasl.password-env=KAFKA_PASSWORD
    garnish.console.allowed-hosts=garnish
    garnish.log.format=json
---
apiVersion: v1
kind: Service
metadata:
  name: garnish
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: garnish
  ports:
    - {name: console, port: 8888}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: garnish
spec:
  serviceName: garnish
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: garnish
  template:
    metadata:
      labels:
        app.kubernetes.io/name: garnish
    spec:
      terminationGracePeriodSeconds: 30 # a clean stop takes 20 s at most
      enableServiceLinks: false # they would add GARNISH_ variables that are not settings
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: garnish
          image: example.com/garnish:dev
          args: [serve, --config, /etc/garnish/application.properties]
          ports:
            - {name: console, containerPort: 8888}
          env:
            - name: CONSOLE_TOKEN
              valueFrom:
                secretKeyRef: {name: garnish, key: console-token}
            - name: KAFKA_PASSWORD
              valueFrom:
                secretKeyRef: {name: garnish, key: kafka-password}
          livenessProbe:
            httpGet: {path: /healthz, port: console}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: console}
            periodSeconds: 5
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: settings, mountPath: /etc/garnish, readOnly: true}
      volumes:
        - name: settings
          configMap: {name: garnish}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
