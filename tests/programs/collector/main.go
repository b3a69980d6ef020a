// The OpenTelemetry Collector's OTLP receiver, wired straight to its Prometheus exporter.
// Usage: collector OTLP_HTTP_ADDRESS METRICS_ADDRESS
package main

import (
	"context"
	"log"
	"os"

	"github.com/open-telemetry/opentelemetry-collector-contrib/exporter/prometheusexporter"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
)

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func configured(factory component.Factory, settings map[string]any) component.Config {
	config := factory.CreateDefaultConfig()
	must(confmap.NewFromStringMap(settings).Unmarshal(config))
	return config
}

func main() {
	ctx, telemetry := context.Background(), componenttest.NewNopTelemetrySettings()
	exporters, receivers := prometheusexporter.NewFactory(), otlpreceiver.NewFactory()

	out, err := exporters.CreateMetrics(ctx,
		exporter.Settings{ID: component.NewID(exporters.Type()), TelemetrySettings: telemetry},
		configured(exporters, map[string]any{"endpoint": os.Args[2]}))
	must(err)
	in, err := receivers.CreateMetrics(ctx,
		receiver.Settings{ID: component.NewID(receivers.Type()), TelemetrySettings: telemetry},
		configured(receivers, map[string]any{"protocols::http::endpoint": os.Args[1]}), out)
	must(err)
	must(out.Start(ctx, componenttest.NewNopHost()))
	must(in.Start(ctx, componenttest.NewNopHost()))
	select {}
}
