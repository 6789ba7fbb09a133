# packaging/build runs nfpm on this, in a directory that has an archive's files and deb/.
name: klamm
version: ${VERSION}
arch: ${ARCH}
maintainer: ${MAINTAINER}
section: net
priority: optional
license: Apache-2.0
description: |-
  Kafka-compatible broker in one static binary
  Klamm speaks the protocol of Apache Kafka and reads its settings. The binary
  is also a client, a web console and a Kafka Connect worker.
depends: [passwd]
recommends: [ca-certificates]
umask: 0o022
contents:
  - {src: klamm, dst: /usr/bin/klamm}
  - {src: deb/server.properties, dst: /etc/klamm/server.properties, type: config}
  - {src: deb/klamm.service, dst: /usr/lib/systemd/system/klamm.service}
  - {src: completions/klamm.bash, dst: /usr/share/bash-completion/completions/klamm}
  - {src: completions/klamm.fish, dst: /usr/share/fish/vendor_completions.d/klamm.fish}
  - {src: completions/klamm.zsh, dst: /usr/share/zsh/vendor-completions/_klamm}
  - {src: monitoring, dst: /usr/share/klamm/monitoring, type: tree}
  - {src: docs, dst: /usr/share/doc/klamm/docs, type: tree}
  - {src: README.md, dst: /usr/share/doc/klamm/README.md}
  - {src: THIRD-PARTY-LICENSES, dst: /usr/share/doc/klamm/THIRD-PARTY-LICENSES}
  - {src: deb/copyright, dst: /usr/share/doc/klamm/copyright}
  - {src: deb/lintian-overrides, dst: /usr/share/lintian/overrides/klamm}
scripts:
  postinstall: deb/postinst
  preremove: deb/prerm
  postremove: deb/postrm
