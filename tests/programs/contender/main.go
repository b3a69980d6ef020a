// The runtime benchmark's controller on controller-runtime: it writes the status of each Widget.
// Usage: KUBECONFIG=FILE contender NAMESPACE
package main

import (
	"context"
	"log"
	"os"

	"github.com/go-logr/logr"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

type Size struct {
	Size int `json:"size,omitempty"`
}

type Widget struct {
	meta.TypeMeta   `json:",inline"`
	meta.ObjectMeta `json:"metadata"`
	Spec            Size `json:"spec"`
	Status          Size `json:"status"`
}

func (widget *Widget) DeepCopyObject() runtime.Object {
	copied := *widget
	widget.ObjectMeta.DeepCopyInto(&copied.ObjectMeta)
	return &copied
}

type WidgetList struct {
	meta.TypeMeta `json:",inline"`
	meta.ListMeta `json:"metadata"`
	Items         []Widget `json:"items"`
}

func (list *WidgetList) DeepCopyObject() runtime.Object {
	copied := *list
	copied.Items = make([]Widget, len(list.Items))
	for i := range list.Items {
		copied.Items[i] = *list.Items[i].DeepCopyObject().(*Widget)
	}
	return &copied
}

type reconciler struct{ client.Client }

func (r reconciler) Reconcile(ctx context.Context, widget *Widget) (ctrl.Result, error) {
	if widget.Status == widget.Spec {
		return ctrl.Result{}, nil
	}
	widget.Status = widget.Spec
	return ctrl.Result{}, r.Status().Update(ctx, widget)
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	ctrl.SetLogger(logr.Discard())
	scheme, group := runtime.NewScheme(), schema.GroupVersion{Group: "bench.watchbill.dev", Version: "v1"}
	scheme.AddKnownTypes(group, &Widget{}, &WidgetList{})
	meta.AddToGroupVersion(scheme, group)
	config := ctrl.GetConfigOrDie()
	config.QPS = -1
	manager, err := ctrl.NewManager(config, ctrl.Options{
		Scheme:  scheme,
		Cache:   cache.Options{DefaultNamespaces: map[string]cache.Config{os.Args[1]: {}}},
		Metrics: server.Options{BindAddress: "127.0.0.1:0"},
	})
	must(err)
	must(ctrl.NewControllerManagedBy(manager).
		For(&Widget{}).
		WithOptions(controller.Options{MaxConcurrentReconciles: 16}).
		Complete(reconcile.AsReconciler(manager.GetClient(), reconciler{manager.GetClient()})))
	must(manager.Start(ctrl.SetupSignalHandler()))
}
