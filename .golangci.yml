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
        policy:
          files: ["${base-path}/policy/**", "!$test"]
          list-mode: lax
          allow: [github.com/agentfs-go/agentfs/policy/internal]
          deny: [{pkg: github.com/agentfs-go/agentfs, desc: policy imports nothing of ours}]
        ctl:
          files: ["${base-path}/ctl/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/agentfs-go/agentfs/internal/header
            - github.com/agentfs-go/agentfs/internal/layout
            - github.com/agentfs-go/agentfs/internal/problem
          deny: [{pkg: github.com/agentfs-go/agentfs, desc: ctl imports only what finds a daemon}]
        overlay:
          files: ["${base-path}/overlay/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/agentfs-go/agentfs/ctl
            - github.com/agentfs-go/agentfs/internal/eventlog
            - github.com/agentfs-go/agentfs/internal/header
            - github.com/agentfs-go/agentfs/internal/layout
            - github.com/agentfs-go/agentfs/internal/problem
            - github.com/agentfs-go/agentfs/internal/rules
            - github.com/agentfs-go/agentfs/internal/settings
            - github.com/agentfs-go/agentfs/overlay/internal
            - github.com/agentfs-go/agentfs/policy
          deny: [{pkg: github.com/agentfs-go/agentfs, desc: overlay imports only its engine and what opens the commands' overlay}]
        engine:
          files: ["${base-path}/overlay/internal/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/agentfs-go/agentfs/internal/durable
            - github.com/agentfs-go/agentfs/internal/problem
            - github.com/agentfs-go/agentfs/internal/watchshare
            - github.com/agentfs-go/agentfs/overlay/internal
            - github.com/agentfs-go/agentfs/policy
          deny: [{pkg: github.com/agentfs-go/agentfs, desc: the engine imports only policy and three leaves}]
        fs:
          files: ["${base-path}/fs/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/agentfs-go/agentfs/fs/internal
            - github.com/agentfs-go/agentfs/internal/mounttable
            - github.com/agentfs-go/agentfs/internal/problem
            - github.com/agentfs-go/agentfs/internal/watchshare
            - github.com/agentfs-go/agentfs/overlay
          deny: [{pkg: github.com/agentfs-go/agentfs, desc: fs imports only overlay and three leaves}]
        tools:
          files: ["${base-path}/tools/**", "!$test"]
          list-mode: lax
          allow: [github.com/agentfs-go/agentfs/tools, github.com/agentfs-go/agentfs/policy]
          deny: [{pkg: github.com/agentfs-go/agentfs, desc: tools imports only policy}]
        below-the-daemon:
          files: ["${base-path}/internal/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/agentfs-go/agentfs/internal/daemon, desc: only the command that starts it imports the daemon}]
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
