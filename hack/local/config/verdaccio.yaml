storage: "@ROOT@/npm/store"
listen: "@NODE_IP@:@REGISTRY_PORT@"
web: {enable: false}
packages:
  "**": {access: $all}
log: {type: stdout, level: warn}
