package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestJAASIsReadAsJavaReadsIt(t *testing.T) {
	for text, want := range map[string]map[string]string{
		`a.M required;`: {},
		`a.M REQUIRED useKeyTab=true user_a-b = 'it"s' ;`:        {"useKeyTab": "true", "user_a-b": `it"s`},
		"a.M /* x=1; */ optional // y=2;\n p=\"//;\" p2=\"\";":   {"p": "//;", "p2": ""},
		`a.M sufficient "user_a@b"="\"\\\t\101\400\q\351é" x=1;`: {"user_a@b": "\"\\\tA 0qéé", "x": "1"},
	} {
		if got, err := parseJAAS(text); err != nil || !reflect.DeepEqual(got, JAAS{"a.M", want}) {
			t.Errorf("%s: got %v, %v", text, got.Options, err)
		}
	}
}

func TestJAASFaultsShowNoText(t *testing.T) {
	for text, want := range map[string]string{
		`M hunter2;`:                              "column 3: expected required",
		`M required p="hunter2"`:                  "closing ;",
		`M required p="hunter2;`:                  "not closed",
		"M required\n p=\"hunter2\n\";":           "line 2, column 4",
		`M required p=a hunter2;`:                 "expected =",
		`M required p=/hunter2;`:                  "in quotes",
		`M required; /* hunter2`:                  "not closed",
		`M required; hunter2 required;`:           "one login module",
		`M required p="${file:/hunter2:secret}";`: "not expanded",
	} {
		if _, err := parseJAAS(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestAnEntryOfAFileReadsAlikeOnItsOwn(t *testing.T) {
	pieces := []string{" ", "\n", `"`, "'", `\`, "7", "p=", "p=v", `p="v"`, "/*", "*/", "//", ";", "}", "\xff", "; M required "}
	rapid.Check(t, func(t *rapid.T) {
		file, _ := parseJAASFile("S { M required " + strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 6).Draw(t, "text"), "") + "; };")
		for _, entry := range file["S"] {
			if alone, err := parseJAAS(entry.text); err != nil || !reflect.DeepEqual(alone, entry.JAAS) {
				t.Fatalf("%q reads as %v, %v", entry.text, alone.Options, err)
			}
		}
	})
}

func TestAJAASFileGivesEachListenerItsSection(t *testing.T) {
	path := filepath.Join(t.TempDir(), "jaas.conf")
	if err := os.WriteFile(path, []byte(`
KafkaServer { `+ScramModule+` required from=scram; `+PlainModule+` required from=shared; };
b.KafkaServer { `+PlainModule+` required from=own; };
Client { zookeeper.Module required; };`), 0o600); err != nil {
		t.Fatal(err)
	}
	env := []string{
		"KAFKA_LISTENERS=A://:1,B://:2,C://:3", "KAFKA_LISTENER_SECURITY_PROTOCOL_MAP=A:PLAINTEXT,B:PLAINTEXT,C:PLAINTEXT", "KAFKA_INTER_BROKER_LISTENER_NAME=A",
		"KAFKA_SASL_ENABLED_MECHANISMS=PLAIN,SCRAM-SHA-512", "KAFKA_LISTENER_NAME_C_PLAIN_SASL_JAAS_CONFIG=M required from=key;",
	}
	for _, source := range []string{"KAFKA_KLAMM_SASL_JAAS_FILE=" + path, "KAFKA_OPTS=-Xmx1g -Djava.security.auth.login.config=" + path + " -Dx=y"} {
		static, err := Load(Sources{Env: append([]string{source}, env...)})
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, listener := range []string{"A", "B", "C"} {
			for _, m := range static.Resolve(Dynamic{}).layers.newSASL(listener).Mechanisms {
				got = append(got, m.JAAS.Options["from"])
			}
		}
		if want := "shared scram own own key scram"; strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %s", source, got, want)
		}
	}
	if _, err := Load(Sources{Env: []string{"KAFKA_KLAMM_SASL_JAAS_FILE=" + path + ".lost"}}); err == nil {
		t.Error("a missing file is accepted")
	}
	if static, err := Load(Sources{Env: []string{"KAFKA_OPTS=-Djava.security.auth.login.config=" + path + ".lost"}}); err != nil || len(static.Notices()) != 1 {
		t.Errorf("a missing file in KAFKA_OPTS should give a notice: %v", err)
	}
}

func TestSeeds(t *testing.T) {
	got, err := parseSeeds(`SCRAM-SHA-256=[name=a,password="x,]y"], SCRAM-SHA-512=[name="a",iterations=8192,salt="cw==",saltedpassword=cA==]`)
	want := []UserSeed{
		{Name: "a", Mechanism: MechanismScramSHA256, Iterations: 4096, Password: "x,]y"},
		{Name: "a", Mechanism: MechanismScramSHA512, Iterations: 8192, Salt: []byte("s"), SaltedPassword: []byte("p")},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	for _, fields := range []string{
		"password=hunter2]", "name=hunter2]", "name=a,password=hunter2", "name=a,password=a,hunter2=b]", "name=a,saltedpassword=hunter22]",
		"name=a,password=hunter2,iterations=1]", "name=a,password=b,iterations=hunter2]", "name=a,password=${hunter2}]",
		"name=a,password=b]hunter2]", "name=a,password=b],SCRAM-SHA-256=[name=a,password=hunter2]",
	} {
		if _, err := parseSeeds("SCRAM-SHA-256=[" + fields); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", fields, err)
		}
	}
}
