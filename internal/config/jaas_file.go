package config

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
)

// The login modules of Kafka and the JVM.
const (
	PlainModule    = "org.apache.kafka.common.security.plain.PlainLoginModule"
	ScramModule    = "org.apache.kafka.common.security.scram.ScramLoginModule"
	oauthModule    = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule"
	kerberosModule = "com.sun.security.auth.module.Krb5LoginModule"
)

const (
	jaasFileKey      = "klamm.sasl.jaas.file"
	maxJAASFileBytes = 1 << 20
	serverSection    = "KafkaServer"
	jvmOptions       = "KAFKA_OPTS"
)

var (
	// Java also takes a second = before the path, and a file: URL.
	jaasFileOption = regexp.MustCompile(`(?:^|\s)["']?-Djava\.security\.auth\.login\.config==?["']?(?:file:(?://)?)?([^\s"']+)`)

	// modulesOf lists those that can serve a mechanism, best first. Either kind
	// of password module gives a node the name with which it calls others.
	modulesOf = map[string][]string{
		MechanismPlain:       {PlainModule, ScramModule},
		MechanismScramSHA256: {ScramModule, PlainModule},
		MechanismScramSHA512: {ScramModule, PlainModule},
		MechanismOAuth:       {oauthModule},
		MechanismGSSAPI:      {kerberosModule},
	}
)

// readJVMOptions takes the JAAS file from KAFKA_OPTS, unless its own key is set.
func (l *loader) readJVMOptions(env []string) {
	if _, set := l.latest[jaasFileKey]; set {
		return
	}
	for _, pair := range env {
		if options, ok := strings.CutPrefix(pair, jvmOptions+"="); ok {
			for _, match := range jaasFileOption.FindAllStringSubmatch(options, -1) {
				l.assign(assignment{key: brokerKeys().must(jaasFileKey), raw: match[1], origin: "$" + jvmOptions})
			}
		}
	}
}

// spreadJAASFile turns the file's entries into listener.name.LISTENER.MECHANISM.sasl.jaas.config
// where that is not set, so that nothing else need know of the file.
func (l *loader) spreadJAASFile() {
	path := l.text(jaasFileKey)
	if path == "" {
		return
	}
	file, err := readJAASFile(path)
	switch origin := l.assignments[l.latest[jaasFileKey]].origin; {
	case err != nil && origin == "$"+jvmOptions:
		// The variable may be meant for Kafka's tools. A listener that needed the file stops the start itself.
		l.notef("%s: ignoring the JAAS file %s: %v", origin, clip(path), err)
	case err != nil:
		l.reject(jaasFileKey, "%v", err)
	}
	names := splitList(l.text("controller.listener.names"))
	bound, _ := parseEndpoints(l.text("listeners")) // It passed the key's check.
	for _, e := range bound {
		names = append(names, e.name)
	}
	for _, listener := range names {
		listener = strings.ToLower(listener)
		for _, mechanism := range mechanisms {
			name := listenerPrefix + listener + "." + strings.ToLower(mechanism) + "." + jaasKey
			_, set := l.latest[name]
			if text := file.entryFor(listener, mechanism); text != "" && !set {
				l.assign(assignment{key: findBrokerKey(name), raw: text, origin: path})
				l.values[name] = text
			}
		}
	}
}

func (f jaasFile) entryFor(listener, mechanism string) string {
	entries, own := f[listener+"."+serverSection]
	if !own {
		entries = f[serverSection]
	}
	for _, module := range modulesOf[mechanism] {
		if i := slices.IndexFunc(entries, func(e jaasEntry) bool { return e.Module == module }); i >= 0 {
			return entries[i].text
		}
	}
	return ""
}

func readJAASSections(path string) (jaasFile, error) {
	f, err := os.Open(path) //nolint:gosec // The operator names it.
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }() // It was only read.
	text, err := io.ReadAll(io.LimitReader(f, maxJAASFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxJAASFileBytes {
		return nil, fmt.Errorf("is longer than the limit of %d bytes", maxJAASFileBytes)
	}
	return parseJAASFile(string(text))
}

func readJAASFile(path string) (jaasFile, error) {
	file, err := readJAASSections(path)
	if err != nil {
		return nil, err
	}
	for section := range file {
		if section == serverSection || strings.HasSuffix(section, "."+serverSection) {
			return file, nil
		}
	}
	return nil, fmt.Errorf("has no %s section", serverSection)
}
