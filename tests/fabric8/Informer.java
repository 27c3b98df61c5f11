import io.fabric8.kubernetes.api.model.GenericKubernetesResource;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientBuilder;
import io.fabric8.kubernetes.client.informers.ResourceEventHandler;

/** Prints what an informer sees of one kind, until it is killed. The arguments are an apiVersion and a kind. */
class Informer implements ResourceEventHandler<GenericKubernetesResource> {
    public static void main(String[] arguments) throws InterruptedException {
        KubernetesClient client = new KubernetesClientBuilder().build();
        client.genericKubernetesResources(arguments[0], arguments[1]).inAnyNamespace().inform(new Informer());
        System.out.println("synced, with /apis among the paths: " + client.rootPaths().getPaths().contains("/apis"));
        Thread.currentThread().join();
    }

    @Override
    public void onAdd(GenericKubernetesResource object) {
        print("added", object);
    }

    @Override
    public void onUpdate(GenericKubernetesResource old, GenericKubernetesResource object) {
        print("updated", object);
    }

    @Override
    public void onDelete(GenericKubernetesResource object, boolean wasMissed) {
        print(wasMissed ? "missed the deletion of" : "deleted", object);
    }

    private static void print(String change, GenericKubernetesResource object) {
        Object size = object.get("spec", "size");
        System.out.println(change + " " + object.getMetadata().getName() + " of size " + size);
    }
}
