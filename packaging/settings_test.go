package packaging

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/klamm-io/klamm/internal/config"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

const (
	imageSettings = "docker/server.properties"
	dataDir       = "/var/lib/klamm"
)

// decode returns the documents of a YAML or JSON file.
func decode[T any](t *testing.T, path string) (documents []T) {
	t.Helper()
	text, err := os.ReadFile(path)
	tn.Equal(t, "error", err, nil)
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document T
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return documents
		}
		if err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		documents = append(documents, document)
	}
}

// load is stricter than a node, which passes over a variable or key that it has no use for.
func load(t *testing.T, file string, env map[string]string) *config.Broker {
	t.Helper()
	sources := config.Sources{File: file}
	for name, value := range env {
		sources.Env = append(sources.Env, name+"="+value)
	}
	static, err := config.Load(sources)
	if err != nil {
		t.Fatal(err)
	}
	if notices := static.Notices(); len(notices) > 0 {
		t.Errorf("notices: %q", notices)
	}
	for name := range env {
		if strings.HasPrefix(name, "KAFKA_") && !slices.ContainsFunc(static.Effective(), func(s config.Setting) bool { return s.Origin == "$"+name }) {
			t.Errorf("%s sets nothing", name)
		}
	}
	broker := static.Resolve(config.Dynamic{}).Broker()
	tn.Equal(t, "data directories", broker.LogDirs, []string{dataDir})
	return broker
}

func address(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }

func listener(t *testing.T, b *config.Broker, name string) config.Listener {
	t.Helper()
	i := slices.IndexFunc(b.Listeners, func(l config.Listener) bool { return l.Name == name })
	if i < 0 {
		t.Fatalf("node %d has no listener %s", b.NodeID, name)
	}
	return b.Listeners[i]
}

// checkCluster takes the nodes by the names that resolve to them.
func checkCluster(t *testing.T, nodes map[string]*config.Broker) {
	t.Helper()
	want := map[int32]string{}
	for host, b := range nodes {
		for _, name := range []string{"PLAINTEXT", "CONTROLLER"} {
			l := listener(t, b, name)
			tn.Equal(t, "advertised "+name, address(l.AdvertisedHost, l.AdvertisedPort), address(host, l.Port))
		}
		want[b.NodeID] = address(host, listener(t, b, "CONTROLLER").Port)
	}
	tn.Equal(t, "node ids", len(want), 3)
	for host, b := range nodes {
		voters := map[int32]string{}
		for _, v := range b.Voters {
			voters[v.NodeID] = v.Address
		}
		tn.Equal(t, "voters of "+host, voters, want)
	}
}

func TestTheDebsNodeListensOnlyOnLoopback(t *testing.T) {
	b := load(t, "deb/server.properties", nil)
	addresses := []string{b.HTTPListener}
	for _, l := range b.Listeners {
		addresses = append(addresses, address(l.Host, l.Port))
	}
	tn.Equal(t, "addresses", addresses, []string{"127.0.0.1:9080", "127.0.0.1:9092"})
}

func TestTheImagesNodeIsReachedThroughAPublishedPort(t *testing.T) {
	l := listener(t, load(t, imageSettings, nil), "PLAINTEXT")
	tn.Equal(t, "bound", address(l.Host, l.Port), ":9092")
	tn.Equal(t, "advertised", address(l.AdvertisedHost, l.AdvertisedPort), "localhost:9092")
}

func TestTheComposeFileMakesOneCluster(t *testing.T) {
	type compose struct {
		Services map[string]struct {
			Environment map[string]string
			Ports       []string
		}
	}
	nodes := map[string]*config.Broker{}
	for name, service := range decode[compose](t, "docker/compose.yaml")[0].Services {
		nodes[name] = load(t, imageSettings, service.Environment)
		l := listener(t, nodes[name], "HOST")
		if mapping := fmt.Sprintf("%s:%d:%d", l.AdvertisedHost, l.AdvertisedPort, l.Port); !slices.Contains(service.Ports, mapping) {
			t.Errorf("%s needs the ports %s, and publishes %q", name, mapping, service.Ports)
		}
	}
	checkCluster(t, nodes)
}

type variable struct {
	Name, Value string
	ValueFrom   struct {
		FieldRef struct {
			FieldPath string `yaml:"fieldPath"`
		} `yaml:"fieldRef"`
	} `yaml:"valueFrom"`
}

// expand does the kubelet's work: a value comes from a field of the pod, or may name earlier variables.
func expand(variables []variable, fields map[string]string) map[string]string {
	env := map[string]string{}
	for _, v := range variables {
		value := v.Value + fields[v.ValueFrom.FieldRef.FieldPath]
		for name, earlier := range env {
			value = strings.ReplaceAll(value, "$("+name+")", earlier)
		}
		env[v.Name] = value
	}
	return env
}

func TestTheStatefulSetMakesOneCluster(t *testing.T) {
	type object struct {
		Metadata struct{ Name string }
		Spec     struct {
			Replicas    int
			ServiceName string `yaml:"serviceName"`
			Template    struct {
				Spec struct{ Containers []struct{ Env []variable } }
			}
		}
	}
	nodes := map[string]*config.Broker{}
	for _, o := range decode[object](t, "kubernetes/klamm.yaml") {
		for i := range o.Spec.Replicas {
			pod := fmt.Sprintf("%s-%d", o.Metadata.Name, i)
			nodes[pod+"."+o.Spec.ServiceName+".shop.svc"] = load(t, imageSettings, expand(o.Spec.Template.Spec.Containers[0].Env, map[string]string{
				"metadata.name": pod, "metadata.namespace": "shop", "metadata.labels['apps.kubernetes.io/pod-index']": strconv.Itoa(i),
			}))
		}
	}
	checkCluster(t, nodes)
}
