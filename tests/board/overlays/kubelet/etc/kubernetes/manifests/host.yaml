apiVersion: v1
kind: Pod
metadata: { name: host }
spec:
  hostNetwork: true
  containers:
    - { name: host, image: "localhost/box:1", command: [sh, -c, "trap exit TERM; sleep 111111 & wait"] }
