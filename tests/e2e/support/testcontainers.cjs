// Uses Testcontainers as a project's tests would, prints what it saw, and leaves its containers to the reaper.
const { GenericContainer, Network, Wait } = require("testcontainers");

async function main(image) {
  const network = await new Network().start();
  const web = await new GenericContainer(image)
    .withNetwork(network)
    .withNetworkAliases("web")
    .withCopyContentToContainer([{ content: "copied", target: "/www/index.html" }])
    .withCommand(["httpd", "-f", "-p", "8080", "-h", "/www"])
    .withExposedPorts(8080)
    .start();
  const client = await new GenericContainer(image)
    .withNetwork(network)
    .withCommand(["sh", "-c", "echo ready; sleep 600"])
    .withWaitStrategy(Wait.forLogMessage("ready"))
    .start();
  const published = await fetch(`http://${web.getHost()}:${web.getMappedPort(8080)}/`);
  const { output, exitCode } = await client.exec(["wget", "-qO-", "http://web:8080/"]);
  await client.stop();
  console.log(JSON.stringify({ published: await published.text(), output, exitCode }));
}

main(process.argv[2]).then(() => process.exit(0));
