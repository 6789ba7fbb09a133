package config

import (
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

const samplePath = "testdata/server.properties"

// resolve loads key=value pairs as overrides.
func resolve(t *testing.T, dynamic Dynamic, pairs ...string) *Settings {
	t.Helper()
	var sources Sources
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		sources.Overrides = append(sources.Overrides, Override{name, value, "--override"})
	}
	return mustLoad(t, sources).Resolve(dynamic)
}

func mustLoad(t *testing.T, sources Sources) *Static {
	t.Helper()
	static, err := Load(sources)
	if err != nil {
		t.Fatal(err)
	}
	return static
}

func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "f")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}

func errorHas(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one with %q", err, want)
	}
}

func TestDefaults(t *testing.T) {
	static := mustLoad(t, Sources{})
	b := static.Resolve(Dynamic{}).Broker()
	dir, _ := filepath.Abs("klamm-data")
	equal(t, "notices", len(static.Notices()), 0)
	equal(t, "id", b.NodeID, 1)
	equal(t, "dir", b.LogDirs[0], dir)
	equal(t, "listeners", addressesOf(b.Listeners), []Listener{{Name: "PLAINTEXT", Host: "127.0.0.1", Port: 9092, AdvertisedHost: "127.0.0.1", AdvertisedPort: 9092}})
	equal(t, "send buffer", b.SocketSendBufferBytes, 0)
	equal(t, "request memory", b.RequestMemoryBytes, 256<<20)
	equal(t, "level", b.LogLevel, slog.LevelInfo)
}

func TestEmptyFileGetsANotice(t *testing.T) {
	path := writeFile(t, "# Nothing.\n")
	equal(t, "notices", mustLoad(t, Sources{File: path}).Notices(), []string{path + " has no settings"})
}

func TestSampleFile(t *testing.T) {
	static := mustLoad(t, Sources{File: samplePath})
	s := static.Resolve(Dynamic{})
	equal(t, "listeners", addressesOf(s.Broker().Listeners), []Listener{
		{Name: "PLAINTEXT", Port: 19092, AdvertisedHost: "localhost", AdvertisedPort: 19092},
		{Name: "CONTROLLER", Port: 19093, AdvertisedHost: "localhost", AdvertisedPort: 19093, Controller: true},
	})
	equal(t, "rack", s.Broker().Rack, "zürich-1")
	equal(t, "send buffer", s.Broker().SocketSendBufferBytes, 65536)
	equal(t, "retention", s.Topic(nil).Retention, 48*time.Hour)
	equal(t, "notices", static.Notices(), []string{
		"ignoring keys that apply only to Apache Kafka and its JVM: num.io.threads, num.network.threads",
	})
}

func TestLaterSourcesWin(t *testing.T) {
	static := mustLoad(t, Sources{
		File: writeFile(t, "num.partitions=bad\nbroker.rack=file\nnode.id=2\nmax.connections=2\n"),
		Env:  []string{"KAFKA_CLUSTER_ID=b", "CLUSTER_ID=a", "KAFKA_NUM_PARTITIONS=3", "KAFKA_BROKER_RACK=env"},
		Overrides: []Override{
			{"broker.rack", "first", "--override"},
			{"broker.rack", "last", "--rack"},
		},
	})
	b := static.Resolve(Dynamic{Cluster: map[string]string{"max.connections": "9"}}).Broker()
	equal(t, "settings", []any{b.NodeID, b.NumPartitions, b.Rack, b.ClusterID, b.MaxConnections}, []any{int32(2), int32(3), "last", "b", 9})

	origins := map[string]string{}
	for _, s := range static.Effective() {
		origins[s.Name] = filepath.Base(s.Origin)
	}
	equal(t, "origins",
		[]string{origins["node.id"], origins["broker.id"], origins["num.partitions"], origins["broker.rack"], origins["log.dir"]},
		[]string{"f:3", "f:3", "$KAFKA_NUM_PARTITIONS", "--rack", "default"})
}

func TestForeignVariablesNeverStopTheStart(t *testing.T) {
	static := mustLoad(t, Sources{Env: []string{
		"KAFKA_HOME=/opt", "KAFKA_OPTS=-Xmx1g", "KAFKA_PORT=tcp://10.0.0.1:9092", "KAFKA_SERVICE_HOST=10.0.0.1",
		"KAFKA_PORT_9092_TCP_ADDR=x", "KAFKA_=", "KAFKA_", "CLUSTER_ID=", "KAFKA_NUM_PARTITON=3",
	}})
	equal(t, "notices", static.Notices(), []string{"$KAFKA_NUM_PARTITON: ignoring unknown key num.partiton; did you mean num.partitions?"})
	equal(t, "key", envKey("KAFKA_A_B__C___D"), "a.b_c-d")
}

func TestFaultsNameKeyValueAndLine(t *testing.T) {
	for text, want := range map[string]string{
		"num.partitions=many":                            "f:1: num.partitions=many: must be a whole number",
		"num.partitions=0":                               "must be at least 1",
		"num.partitions=":                                `num.partitions="": must be a whole number`,
		"log.segment.bytes=2147483648":                   "must be at most 2147483647",
		"log.retention.bytes=-99999999999999999999":      "must be at least",
		"num.io.threads=x":                               "must be a whole number",
		"delete.topic.enable=yes":                        "must be true or false",
		"log.cleanup.policy=delete,":                     "empty item",
		"log.cleaner.min.cleanable.ratio=NaN":            "must be a number",
		"log.retention.hours=0":                          "f:1: log.retention.hours=0: a default retention of 0",
		"max.connections.per.ip=0":                       "admits nobody",
		"max.connections.per.ip.overrides=example.com:3": "not resolved",
		"max.connections.per.ip.overrides=7":             "IP:COUNT",
		"node.id=2\nbroker.id=3":                         "f:2: broker.id=3: is another name for node.id",
		"log.dirs=/a,/b,/a/":                             "names /a twice",
		"log.dirs=~/data":                                "~ is not expanded",
		"log.dirs=${env:DATA}":                           "log.dirs=${env:DATA}: ${...} is not expanded",
		"log.dirs=/a,/a/b":                               "inside another",
		"remote.log.storage.system.enable=true":          "set klamm.tier.url",
		"zookeeper.connect=zk:2181":                      "ZooKeeper",
		"authorizer.class.name=x.Y":                      "no Java plugin",
		"create.topic.policy.class.name=x.Y":             "no Java plugins",
		"listener.name.a.plain.sasl.jaas.config=x":       "JAAS line 1",
		"ssl.enabled.protocols=TLSv1":                    "must include TLSv1.2",
		"listener.security.protocol.map=A:TLS":           "NAME:PROTOCOL",
		"listeners=A://:1":                               "add A:PLAINTEXT",
		"listeners=PLAINTEXT://:1,CONTROLLER://:2":       "add it to controller.listener.names",
		"controller.listener.names=A B":                  "letters, digits",
		"listeners=localhost:9092":                       "NAME://HOST:PORT",
		"listeners=PLAINTEXT://:99999":                   "0 to 65535",
		"listeners=PLAINTEXT://:1,plaintext://:2":        "twice",
		"listeners=PLAINTEXT://:1,C://a:1":               "both use port 1",
		"controller.listener.names=PLAINTEXT":            "no listener for clients",
		"advertised.listeners=B://a:1":                   "B is not a name in listeners",
		"advertised.listeners=PLAINTEXT://0.0.0.0:1":     "cannot dial",
		"klamm.http.listener=http://localhost:80":        "HOST:PORT",
		"klamm.http.listener=:9092":                      "uses port 9092 already",
		"\nnum.partitons=3":                              "f:2: unknown key num.partitons; did you mean num.partitions?",
		"retention.ms=1":                                 "did you mean log.retention.ms?",
		"log.retention.days=1":                           "did you mean log.retention.ms?",
		"KAFKA_NODE_ID=1":                                "did you mean node.id?",
		"klamm.http=:1":                                  "did you mean klamm.",
		"listener.name.a.ssl.keystore.locaton=x":         "did you mean listener.name.a.ssl.keystore.location?",
		"export node.id=2":                               "export comes before node.id",
		`broker.rack="a"`:                                "quotes",
		"broker.rack=a # the first":                      "comment",
		`log.dirs=C:\kafka`:                              `backslash in \k`,
		`log.dirs=C:\temp`:                               "cannot be shown",
		`log.dirs=C:\users`:                              `f:1: \u must be followed`,
		"=3":                                             "no key",
		"n\x00o\x00":                                     "UTF-16",
		"broker.rack=" + strings.Repeat("r", 1<<15):      "limit of 32767 bytes",
		"# " + strings.Repeat("-", maxFileBytes):         "larger than the limit",
		strings.Repeat("num.partitons=1\n", maxListed+3): "and 3 more",
	} {
		_, err := Load(Sources{File: writeFile(t, text)})
		errorHas(t, err, want)
	}
}

func TestEveryFaultIsReportedOnce(t *testing.T) {
	_, err := Load(Sources{
		File:      writeFile(t, "node.id=x\ncontroller.quorum.voters=5@a:1\nlisteners=x\nadvertised.listeners=A://a:1\nsasl.jaas.config=hunter2"),
		Overrides: []Override{{"plugin.key", "hunter2", "--override"}},
	})
	errorHas(t, err, "--override: unknown key plugin.key")
	if err != nil && (strings.Count(err.Error(), "\n") != 3 || strings.Contains(err.Error(), "hunter2")) {
		t.Errorf("want four faults and no secret, got:\n%v", err)
	}
}

func TestToleratedKeys(t *testing.T) {
	path := writeFile(t, `my.plugin.token=hunter2
inter.broker.protocol.version=3.9
config.providers=file
config.providers.file.param.secret=hunter2
listener.name.plaintext.max.connections.per.ip=5
authorizer.class.name=
ssl.client.auth=NONE
log.retention.hours=1
log.retention.ms=5
`)
	static := mustLoad(t, Sources{File: path})
	equal(t, "notices", static.Notices(), []string{
		"ignoring keys that apply only to Apache Kafka and its JVM: config.providers, config.providers.file.param.secret",
		"ignoring keys that cannot differ by listener; set them without the prefix: listener.name.plaintext.max.connections.per.ip",
		path + ":8: log.retention.hours is overruled by log.retention.ms",
		path + ":1: ignoring unknown key my.plugin.token",
		path + ":2: ignoring unknown key inter.broker.protocol.version",
	})
	if slices.ContainsFunc(static.Effective(), func(s Setting) bool { return s.Value != nil && *s.Value == "hunter2" }) {
		t.Error("a plugin's value is shown")
	}
}

func TestDerivedBrokerFields(t *testing.T) {
	b := resolve(t, Dynamic{},
		"broker.id=4", "controller.quorum.voters=4@localhost:9093", "log.dir=/a", "metadata.log.dir=/a/",
		"listeners=plaintext://0.0.0.0:0,c://[::1]:0", "controller.listener.names=c",
		"queued.max.request.bytes=5", "socket.request.max.bytes=100", "socket.receive.buffer.bytes=-1",
		"connections.max.idle.ms=-1", "max.connections.per.ip.overrides=localhost:1, [::2]:2,::ffff:10.0.0.1:3",
	).Broker()
	equal(t, "id", b.NodeID, 4)
	equal(t, "listeners", addressesOf(b.Listeners), []Listener{
		{Name: "PLAINTEXT", Host: "0.0.0.0"},
		{Name: "C", Host: "::1", AdvertisedHost: "::1", Controller: true},
	})
	equal(t, "request memory", b.RequestMemoryBytes, 100)
	equal(t, "receive buffer", b.SocketReceiveBufferBytes, 0)
	equal(t, "idle", b.ConnectionMaxIdle, Forever)
	ip := netip.MustParseAddr
	equal(t, "exceptions", b.MaxConnectionsPerIPExcept, map[netip.Addr]int{ip("127.0.0.1"): 1, ip("::1"): 1, ip("::2"): 2, ip("10.0.0.1"): 3})
}

func BenchmarkLoad(b *testing.B) {
	for b.Loop() {
		static, err := Load(Sources{File: samplePath})
		if err != nil {
			b.Fatal(err)
		}
		static.Resolve(Dynamic{})
	}
}

// addressesOf strips listeners of their security settings.
func addressesOf(listeners []Listener) (bare []Listener) {
	for _, l := range listeners {
		l.Protocol, l.TLS, l.SASL = "", TLS{}, SASL{}
		bare = append(bare, l)
	}
	return bare
}
