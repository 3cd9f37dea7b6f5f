version: "2"
linters:
  default: standard
  enable: [depguard, errorlint, misspell, nolintlint, revive, unconvert]
  settings:
    misspell:
      ignore-rules: [cancelled]
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    depguard:
      # Imports run one way. Tests may reach further, to set the real thing up.
      rules:
        leaves:
          files: ["${base-path}/policy/**", "${base-path}/ctl/**", "!$test"]
          list-mode: lax
          allow: [github.com/agentfs-go/agentfs/policy/internal, github.com/agentfs-go/agentfs/ctl/internal]
          deny: [{pkg: github.com/agentfs-go/agentfs, desc: policy and ctl import nothing of ours}]
        overlay:
          files: ["${base-path}/overlay/**", "!$test"]
          list-mode: lax
          allow: [github.com/agentfs-go/agentfs/overlay/internal, github.com/agentfs-go/agentfs/internal/problem, github.com/agentfs-go/agentfs/policy]
          deny: [{pkg: github.com/agentfs-go/agentfs, desc: overlay imports only policy and problem}]
        fs:
          files: ["${base-path}/fs/**", "!$test"]
          list-mode: lax
          allow: [github.com/agentfs-go/agentfs/fs/internal, github.com/agentfs-go/agentfs/overlay]
          deny: [{pkg: github.com/agentfs-go/agentfs, desc: fs imports only overlay}]
        tools:
          files: ["${base-path}/tools/**", "!$test"]
          list-mode: lax
          allow: [github.com/agentfs-go/agentfs/tools, github.com/agentfs-go/agentfs/policy]
          deny: [{pkg: github.com/agentfs-go/agentfs, desc: tools imports only policy}]
        commands:
          files: ["${base-path}/cmd/**", "!$test"]
          list-mode: lax
          allow: [github.com/agentfs-go/agentfs/ctl, github.com/agentfs-go/agentfs/internal]
          deny: [{pkg: github.com/agentfs-go/agentfs, desc: commands import only ctl and internal}]
  exclusions:
    rules:
      # A failed close matters only after a write, and those are checked by hand.
      - linters: [errcheck]
        text: "Error return value of `.*[cC]lose` is not checked"
formatters:
  enable: [gofmt]
