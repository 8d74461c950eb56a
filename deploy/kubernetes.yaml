# A run under the Dask Kubernetes operator. Push the image from deploy/Dockerfile to your
# registry and name it below, put the input on the volume as map.cool, then:
#   kubectl apply -f deploy/kubernetes.yaml
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: gwchrom-data
spec:
  accessModes: [ReadWriteMany] # every worker writes to the store
  resources:
    requests: {storage: 100Gi}
---
# Whoever reaches a Dask scheduler can run code on it. This admits only the run and the operator.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gwchrom
spec:
  podSelector:
    matchLabels: {dask.org/cluster-name: gwchrom}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {dask.org/cluster-name: gwchrom}
        - podSelector:
            matchLabels: {app.kubernetes.io/name: gwchrom-driver}
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: dask-operator}
---
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: gwchrom
spec:
  scheduler:
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: scheduler
          image: gwchrom:0.1.0
          args:
            - dask
            - scheduler
            - --no-dashboard
            - --dashboard-address=127.0.0.1:8787
          ports:
            - {name: tcp-comm, containerPort: 8786}
          readinessProbe:
            tcpSocket: {port: tcp-comm}
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {cpu: "1", memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
    service:
      type: ClusterIP
      selector: {dask.org/cluster-name: gwchrom, dask.org/component: scheduler}
      ports:
        - {name: tcp-comm, protocol: TCP, port: 8786, targetPort: tcp-comm}
  worker:
    replicas: 4
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: gwchrom:0.1.0
          args:
            - dask
            - worker
            - --name=$(DASK_WORKER_NAME)
            - --nthreads=4
            - --no-dashboard
            - --dashboard-address=127.0.0.1:0
          resources:
            requests: {cpu: "4", memory: 8Gi}
            limits: {cpu: "4", memory: 8Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: data, mountPath: /data}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: data, persistentVolumeClaim: {claimName: gwchrom-data}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: gwchrom-driver
spec:
  backoffLimit: 6 # the first tries may come before the scheduler is up
  podFailurePolicy:
    rules:
      - action: FailJob # finished but not mixed: another try would change nothing
        onExitCodes: {operator: In, values: [3]}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gwchrom-driver}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: driver
          image: gwchrom:0.1.0
          args:
            - sh
            - -c
            - >-
              if [ -e run.zarr ]; then set -- resume run.zarr;
              else set -- sample map.cool -o run.zarr; fi;
              exec gwchrom "$@" --scheduler tcp://gwchrom-scheduler:8786
          resources:
            requests: {cpu: "2", memory: 8Gi}
            limits: {cpu: "2", memory: 8Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: data, mountPath: /data}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: data, persistentVolumeClaim: {claimName: gwchrom-data}}
