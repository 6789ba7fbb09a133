version: "2"

run:
  timeout: 20m
  build-tags: [integration]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/klamm-io/klamm]

linters:
  default: standard
  # .ci/static runs go vet itself.
  disable: [govet]
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - exhaustive
    - forbidigo
    - gocognit
    - gocritic
    - intrange
    - makezero
    - misspell
    - nolintlint
    - predeclared
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  exclusions:
    generated: strict
    rules:
      # The command line, Connect and the real file system are where the process meets the machine.
      - linters: [forbidigo]
        path: (_test\.go|^cmd/|^internal/cli/|^internal/config/|^connect/|^internal/connectors/|^examples/connector/|^internal/disk/os[a-z_]*\.go)
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^os\.(Open|OpenFile|Create|ReadFile|WriteFile|Remove|RemoveAll|Rename|Mkdir|MkdirAll|ReadDir|Stat)$
          msg: use disk.FS, so that tests can crash it
        - pattern: ^net\.(Listen|Dial|DialTimeout)$
          msg: take the listener or dialer from the caller, so that tests can simulate it
    gocognit:
      min-complexity: 35
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports point down the rooms of docs/architecture.md, and never up: each rule
    # lists the rooms that its own may import. A test may build a whole node.
    depguard:
      rules:
        commands:
          list-mode: lax
          files: ["**/internal/cli/**", "!$test"]
          deny: [{pkg: github.com/klamm-io/klamm/, desc: imports point down the rooms and never up}]
          allow:
            - github.com/klamm-io/klamm/internal/cli
            - github.com/klamm-io/klamm/internal/doctor
            - github.com/klamm-io/klamm/internal/admin
            - github.com/klamm-io/klamm/internal/partitioner
            - github.com/klamm-io/klamm/internal/importer
            - github.com/klamm-io/klamm/klammtest
            - github.com/klamm-io/klamm/connect
            - github.com/klamm-io/klamm/internal/connectors
            - github.com/klamm-io/klamm/internal/node
            - github.com/klamm-io/klamm/internal/bench
            - github.com/klamm-io/klamm/internal/queue/deadletter/header
            - github.com/klamm-io/klamm/internal/api
            - github.com/klamm-io/klamm/internal/queue
            - github.com/klamm-io/klamm/internal/coordinator
            - github.com/klamm-io/klamm/internal/replica
            - github.com/klamm-io/klamm/internal/controller
            - github.com/klamm-io/klamm/internal/quorum
            - github.com/klamm-io/klamm/internal/storage
            - github.com/klamm-io/klamm/internal/wire
            - github.com/klamm-io/klamm/internal/auth
            - github.com/klamm-io/klamm/internal/quota
            - github.com/klamm-io/klamm/internal/metadata
            - github.com/klamm-io/klamm/internal/config
            - github.com/klamm-io/klamm/internal/record
            - github.com/klamm-io/klamm/internal/disk
            - github.com/klamm-io/klamm/internal/kafkaerr
            - github.com/klamm-io/klamm/internal/version
            - github.com/klamm-io/klamm/internal/sleep
        importer:
          list-mode: lax
          files: ["**/internal/importer/**", "!$test"]
          deny: [{pkg: github.com/klamm-io/klamm/, desc: imports point down the rooms and never up}]
          allow:
            - github.com/klamm-io/klamm/internal/importer
            - github.com/klamm-io/klamm/internal/coordinator
            - github.com/klamm-io/klamm/internal/quorum
            - github.com/klamm-io/klamm/internal/storage
            - github.com/klamm-io/klamm/internal/metadata
            - github.com/klamm-io/klamm/internal/config
            - github.com/klamm-io/klamm/internal/record
            - github.com/klamm-io/klamm/internal/disk
        klammtest:
          list-mode: lax
          files: ["**/klammtest/**", "!$test"]
          deny: [{pkg: github.com/klamm-io/klamm/, desc: imports point down the rooms and never up}]
          allow:
            - github.com/klamm-io/klamm/klammtest
            - github.com/klamm-io/klamm/internal/node
            - github.com/klamm-io/klamm/internal/bench
            - github.com/klamm-io/klamm/internal/api
            - github.com/klamm-io/klamm/internal/queue
            - github.com/klamm-io/klamm/internal/coordinator
            - github.com/klamm-io/klamm/internal/replica
            - github.com/klamm-io/klamm/internal/controller
            - github.com/klamm-io/klamm/internal/quorum
            - github.com/klamm-io/klamm/internal/storage
            - github.com/klamm-io/klamm/internal/wire
            - github.com/klamm-io/klamm/internal/auth
            - github.com/klamm-io/klamm/internal/quota
            - github.com/klamm-io/klamm/internal/metadata
            - github.com/klamm-io/klamm/internal/config
            - github.com/klamm-io/klamm/internal/record
            - github.com/klamm-io/klamm/internal/disk
            - github.com/klamm-io/klamm/internal/kafkaerr
            - github.com/klamm-io/klamm/internal/version
        node:
          list-mode: lax
          files: ["**/internal/node/**", "!$test"]
          deny: [{pkg: github.com/klamm-io/klamm/, desc: imports point down the rooms and never up}]
          allow:
            - github.com/klamm-io/klamm/internal/node
            - github.com/klamm-io/klamm/internal/console
            - github.com/klamm-io/klamm/internal/api
            - github.com/klamm-io/klamm/internal/queue
            - github.com/klamm-io/klamm/internal/coordinator
            - github.com/klamm-io/klamm/internal/replica
            - github.com/klamm-io/klamm/internal/controller
            - github.com/klamm-io/klamm/internal/quorum
            - github.com/klamm-io/klamm/internal/storage
            - github.com/klamm-io/klamm/internal/wire
            - github.com/klamm-io/klamm/internal/auth
            - github.com/klamm-io/klamm/internal/quota
            - github.com/klamm-io/klamm/internal/metadata
            - github.com/klamm-io/klamm/internal/config
            - github.com/klamm-io/klamm/internal/record
            - github.com/klamm-io/klamm/internal/disk
            - github.com/klamm-io/klamm/internal/kafkaerr
            - github.com/klamm-io/klamm/internal/version
            - github.com/klamm-io/klamm/internal/sleep
        console:
          list-mode: lax
          files: ["**/internal/console/**", "!**/internal/console/web/webtest/**", "!$test"]
          deny: [{pkg: github.com/klamm-io/klamm/, desc: the console is a client and reaches data through franz-go only}]
          allow:
            - github.com/klamm-io/klamm/internal/console
            - github.com/klamm-io/klamm/internal/admin
            - github.com/klamm-io/klamm/internal/auth$
            - github.com/klamm-io/klamm/internal/kafkaerr
            - github.com/klamm-io/klamm/internal/partitioner
            - github.com/klamm-io/klamm/internal/sleep
            - github.com/klamm-io/klamm/internal/version
        clients:
          list-mode: lax
          files: ["**/internal/bench/**", "!$test"]
          deny: [{pkg: github.com/klamm-io/klamm/, desc: imports point down the rooms and never up}]
          allow:
            - github.com/klamm-io/klamm/internal/bench
            - github.com/klamm-io/klamm/internal/kafkaerr
            - github.com/klamm-io/klamm/internal/version
        doctor:
          list-mode: lax
          files: ["**/internal/doctor/**", "!$test"]
          deny: [{pkg: github.com/klamm-io/klamm/, desc: the doctor is a client and links no part of the broker}]
          allow:
            - github.com/klamm-io/klamm/internal/admin
            - github.com/klamm-io/klamm/internal/auth$
            - github.com/klamm-io/klamm/internal/auth/login
            - github.com/klamm-io/klamm/internal/auth/certs
            - github.com/klamm-io/klamm/internal/config
        admin:
          list-mode: lax
          files: ["**/internal/admin/**", "!$test"]
          deny: [{pkg: github.com/klamm-io/klamm/, desc: admin is a client and reaches the cluster through franz-go only}]
          allow:
            - github.com/klamm-io/klamm/internal/sleep
        streams:
          list-mode: lax
          files: ["**/streams/**", "**/examples/**", "!**/examples/connector/**", "!**/internal/coordinator/**", "!$test"]
          deny: [{pkg: github.com/klamm-io/klamm/, desc: streams is a client and must not link the broker}]
          allow:
            - github.com/klamm-io/klamm/streams
            - github.com/klamm-io/klamm/internal/groupclient
            - github.com/klamm-io/klamm/internal/sleep
        connect:
          list-mode: lax
          files: ["**/connect/*.go", "**/connect/internal/**", "**/connect/worker/**", "**/examples/connector/**", "!$test"]
          deny: [{pkg: github.com/klamm-io/klamm/, desc: the runtime of Connect is a client and links neither the broker nor a connector}]
          allow:
            - github.com/klamm-io/klamm/connect
            - github.com/klamm-io/klamm/internal/partitioner
            - github.com/klamm-io/klamm/internal/config
            - github.com/klamm-io/klamm/internal/auth$
            - github.com/klamm-io/klamm/internal/auth/login
            - github.com/klamm-io/klamm/internal/auth/certs
            - github.com/klamm-io/klamm/internal/auth/sasl
            - github.com/klamm-io/klamm/internal/javatime
            - github.com/klamm-io/klamm/internal/groupclient
            - github.com/klamm-io/klamm/internal/version
            - github.com/klamm-io/klamm/internal/sleep
        connectors:
          list-mode: lax
          files: ["**/internal/connectors/**", "!$test"]
          deny: [{pkg: github.com/klamm-io/klamm/, desc: a connector sees only the interfaces of Connect and nothing of the broker}]
          allow:
            - github.com/klamm-io/klamm/connect$
            - github.com/klamm-io/klamm/internal/connectors
            - github.com/klamm-io/klamm/internal/config
            - github.com/klamm-io/klamm/internal/auth$
            - github.com/klamm-io/klamm/internal/auth/login
            - github.com/klamm-io/klamm/internal/auth/certs
            - github.com/klamm-io/klamm/internal/auth/sasl
            - github.com/klamm-io/klamm/internal/javatime
            - github.com/klamm-io/klamm/internal/groupclient
            - github.com/klamm-io/klamm/internal/version
            - github.com/klamm-io/klamm/internal/sleep
        api:
          list-mode: lax
          files: ["**/internal/api/**", "!$test"]
          deny: [{pkg: github.com/klamm-io/klamm/, desc: imports point down the rooms and never up}]
          allow:
            - github.com/klamm-io/klamm/internal/api
            - github.com/klamm-io/klamm/internal/queue
            - github.com/klamm-io/klamm/internal/coordinator
            - github.com/klamm-io/klamm/internal/replica
            - github.com/klamm-io/klamm/internal/controller
            - github.com/klamm-io/klamm/internal/quorum
            - github.com/klamm-io/klamm/internal/storage
            - github.com/klamm-io/klamm/internal/wire
            - github.com/klamm-io/klamm/internal/auth
            - github.com/klamm-io/klamm/internal/quota
            - github.com/klamm-io/klamm/internal/metadata
            - github.com/klamm-io/klamm/internal/config
            - github.com/klamm-io/klamm/internal/record
            - github.com/klamm-io/klamm/internal/disk
            - github.com/klamm-io/klamm/internal/kafkaerr
            - github.com/klamm-io/klamm/internal/version
        queue:
          list-mode: lax
          files: ["**/internal/queue/**", "!$test"]
          deny: [{pkg: github.com/klamm-io/klamm/, desc: imports point down the rooms and never up}]
          allow:
            - github.com/klamm-io/klamm/internal/queue
            - github.com/klamm-io/klamm/internal/coordinator
            - github.com/klamm-io/klamm/internal/replica
            - github.com/klamm-io/klamm/internal/controller
            - github.com/klamm-io/klamm/internal/quorum
            - github.com/klamm-io/klamm/internal/storage
            - github.com/klamm-io/klamm/internal/wire
            - github.com/klamm-io/klamm/internal/auth
            - github.com/klamm-io/klamm/internal/quota
            - github.com/klamm-io/klamm/internal/metadata
            - github.com/klamm-io/klamm/internal/config
            - github.com/klamm-io/klamm/internal/record
            - github.com/klamm-io/klamm/internal/disk
            - github.com/klamm-io/klamm/internal/kafkaerr
            - github.com/klamm-io/klamm/internal/version
            - github.com/klamm-io/klamm/internal/sleep
        coordinator:
          list-mode: lax
          files: ["**/internal/coordinator/**", "!$test"]
          deny: [{pkg: github.com/klamm-io/klamm/, desc: imports point down the rooms and never up}]
          allow:
            - github.com/klamm-io/klamm/internal/coordinator
            - github.com/klamm-io/klamm/internal/replica
            - github.com/klamm-io/klamm/internal/controller
            - github.com/klamm-io/klamm/internal/quorum
            - github.com/klamm-io/klamm/internal/storage
            - github.com/klamm-io/klamm/internal/wire
            - github.com/klamm-io/klamm/internal/auth
            - github.com/klamm-io/klamm/internal/quota
            - github.com/klamm-io/klamm/internal/metadata
            - github.com/klamm-io/klamm/internal/config
            - github.com/klamm-io/klamm/internal/record
            - github.com/klamm-io/klamm/internal/disk
            - github.com/klamm-io/klamm/internal/kafkaerr
            - github.com/klamm-io/klamm/internal/version
            - github.com/klamm-io/klamm/internal/sleep
        replica:
          list-mode: lax
          files: ["**/internal/replica/**", "!$test"]
          deny: [{pkg: github.com/klamm-io/klamm/, desc: imports point down the rooms and never up}]
          allow:
            - github.com/klamm-io/klamm/internal/replica
            - github.com/klamm-io/klamm/internal/controller
            - github.com/klamm-io/klamm/internal/quorum
            - github.com/klamm-io/klamm/internal/storage
            - github.com/klamm-io/klamm/internal/wire
            - github.com/klamm-io/klamm/internal/auth
            - github.com/klamm-io/klamm/internal/quota
            - github.com/klamm-io/klamm/internal/metadata
            - github.com/klamm-io/klamm/internal/config
            - github.com/klamm-io/klamm/internal/record
            - github.com/klamm-io/klamm/internal/disk
            - github.com/klamm-io/klamm/internal/kafkaerr
            - github.com/klamm-io/klamm/internal/version
            - github.com/klamm-io/klamm/internal/sleep
        control:
          list-mode: lax
          files: ["**/internal/controller/**", "**/internal/quorum/**", "!$test"]
          deny: [{pkg: github.com/klamm-io/klamm/, desc: imports point down the rooms and never up}]
          allow:
            - github.com/klamm-io/klamm/internal/controller
            - github.com/klamm-io/klamm/internal/quorum
            - github.com/klamm-io/klamm/internal/storage
            - github.com/klamm-io/klamm/internal/wire
            - github.com/klamm-io/klamm/internal/auth
            - github.com/klamm-io/klamm/internal/quota
            - github.com/klamm-io/klamm/internal/metadata
            - github.com/klamm-io/klamm/internal/config
            - github.com/klamm-io/klamm/internal/record
            - github.com/klamm-io/klamm/internal/disk
            - github.com/klamm-io/klamm/internal/kafkaerr
            - github.com/klamm-io/klamm/internal/version
            - github.com/klamm-io/klamm/internal/sleep
        storage:
          list-mode: lax
          files: ["**/internal/storage/**", "!$test"]
          deny: [{pkg: github.com/klamm-io/klamm/, desc: imports point down the rooms and never up}]
          allow:
            - github.com/klamm-io/klamm/internal/storage
            - github.com/klamm-io/klamm/internal/wire
            - github.com/klamm-io/klamm/internal/auth
            - github.com/klamm-io/klamm/internal/quota
            - github.com/klamm-io/klamm/internal/metadata
            - github.com/klamm-io/klamm/internal/config
            - github.com/klamm-io/klamm/internal/record
            - github.com/klamm-io/klamm/internal/disk
            - github.com/klamm-io/klamm/internal/kafkaerr
            - github.com/klamm-io/klamm/internal/version
            - github.com/klamm-io/klamm/internal/sleep
        wire:
          list-mode: lax
          files: ["**/internal/wire/**", "**/internal/auth/**", "**/internal/quota/**", "!$test"]
          deny: [{pkg: github.com/klamm-io/klamm/, desc: imports point down the rooms and never up}]
          allow:
            - github.com/klamm-io/klamm/internal/wire
            - github.com/klamm-io/klamm/internal/auth
            - github.com/klamm-io/klamm/internal/quota
            - github.com/klamm-io/klamm/internal/metadata
            - github.com/klamm-io/klamm/internal/config
            - github.com/klamm-io/klamm/internal/record
            - github.com/klamm-io/klamm/internal/disk
            - github.com/klamm-io/klamm/internal/kafkaerr
            - github.com/klamm-io/klamm/internal/version
            - github.com/klamm-io/klamm/internal/sleep
        metadata:
          list-mode: lax
          files: ["**/internal/metadata/**", "**/internal/config/**", "!$test"]
          deny: [{pkg: github.com/klamm-io/klamm/, desc: imports point down the rooms and never up}]
          allow:
            - github.com/klamm-io/klamm/internal/metadata
            - github.com/klamm-io/klamm/internal/config
            - github.com/klamm-io/klamm/internal/record
            - github.com/klamm-io/klamm/internal/disk
            - github.com/klamm-io/klamm/internal/kafkaerr
            - github.com/klamm-io/klamm/internal/version
        bytes:
          list-mode: lax
          files: ["**/internal/record/**", "**/internal/disk/**", "!$test"]
          deny: [{pkg: github.com/klamm-io/klamm/, desc: imports point down the rooms and never up}]
          allow:
            - github.com/klamm-io/klamm/internal/record
            - github.com/klamm-io/klamm/internal/disk
            - github.com/klamm-io/klamm/internal/kafkaerr
            - github.com/klamm-io/klamm/internal/version
        leaves:
          list-mode: lax
          files: ["**/internal/groupclient/**", "**/internal/kafkaerr/**", "**/internal/partitioner/**", "**/internal/sleep/**", "**/internal/version/**", "!$test"]
          deny: [{pkg: github.com/klamm-io/klamm/, desc: imports point down the rooms and never up}]
          allow:
            - github.com/klamm-io/klamm/internal/kafkaerr
            - github.com/klamm-io/klamm/internal/version
