// GitHub's GraphQL API for the mock: its published schema, run over two repositories that one token can write.
// Reads a request from each line of standard input, and prints its answer with the mutations that ran.
const graphql = require("graphql");
const published = require(`${process.env.NODE_PATH}/@octokit/graphql-schema/schema.json`);

const schema = graphql.buildClientSchema(published.data ?? published, { assumeValid: true });
// GitHub takes one key for fields of different types, and gh relies on that.
const rules = graphql.specifiedRules.filter((rule) => rule !== graphql.OverlappingFieldsCanBeMergedRule);
const PAGE = 2;
const ann = { __typename: "User", id: "U_ann", login: "ann", name: "Ann" };
const nodes = new Map();
const repositories = new Map();
let mutations = [];

function register(node) {
  nodes.set(node.id, node);
  return node;
}

function page(items, { first, last, after }) {
  const start = Number(after ?? 0);
  const end = start + Math.min(first ?? last ?? PAGE, PAGE);
  const pageInfo = { hasNextPage: end < items.length, endCursor: String(end) };
  return { nodes: items.slice(start, end), totalCount: items.length, issueCount: items.length, pageInfo };
}

function open(repository, type, fields) {
  const number = repository.items.length + 1;
  const url = `${repository.url}/${type === "Issue" ? "issues" : "pull"}/${number}`;
  const item = { __typename: type, id: `${type}_${repository.name}_${number}`, number, url, state: "OPEN" };
  Object.assign(item, { author: ann, repository, comments: [], labels: [], body: "" }, fields);
  if (type === "PullRequest") {
    const check = (name) => ({ __typename: "CheckRun", name, status: "COMPLETED", conclusion: "SUCCESS" });
    const contexts = ["build", "lint", "unit"].map(check);
    item.commits = [{ commit: { oid: "1".repeat(40), statusCheckRollup: { contexts } } }];
    Object.assign(item, { headRepository: repository, headRepositoryOwner: repository.owner });
  }
  repository.items.push(register(item));
  return item;
}

for (const name of ["app", "secrets"]) {
  const items = [];
  const ofType = (type) => (filter) =>
    items.filter((item) => item.__typename === type && [undefined, item.headRefName].includes(filter.headRefName));
  const numbered = ({ number }) => items[number - 1];
  const label = register({ id: `LA_${name}`, name: "bug" });
  const repository = register({
    ...{ __typename: "Repository", id: `R_${name}`, name, nameWithOwner: `acme/${name}`, items },
    ...{ url: `https://github.com/acme/${name}`, hasIssuesEnabled: true, viewerPermission: "ADMIN" },
    owner: { __typename: "Organization", id: "O_acme", login: "acme", repository: (at) => repositories.get(`acme/${at.name}`) },
    ...{ defaultBranchRef: { name: "main" }, labels: [label], label, assignableUsers: [ann], suggestedActors: [ann] },
    ...{ issues: ofType("Issue"), pullRequests: ofType("PullRequest") },
    ...{ issue: numbered, pullRequest: numbered, issueOrPullRequest: numbered },
  });
  repositories.set(repository.nameWithOwner, repository);
  for (const title of ["First", "Second", "Third"]) open(repository, "Issue", { title: `${title} of ${name}` });
}

const root = {
  viewer: ann,
  repository: ({ owner, name }) => repositories.get(`${owner}/${name}`),
  node: ({ id }) => nodes.get(id),
  search: ({ query }) => [...query.matchAll(/repo:(\S+)/g)].flatMap((found) => repositories.get(found[1]).items)
    .filter((item) => (item.__typename === "Issue") === /(type|is):issue/.test(query)),
  createIssue: ({ input }) => ({ issue: open(nodes.get(input.repositoryId), "Issue", input) }),
  createPullRequest: ({ input }) => ({ pullRequest: open(nodes.get(input.repositoryId), "PullRequest", input) }),
  addComment({ input }) {
    const item = nodes.get(input.subjectId);
    const node = { id: `IC_${item.id}_${item.comments.length}`, url: `${item.url}#comment`, body: input.body, author: ann };
    item.comments.push(node);
    return { commentEdge: { node } };
  },
};

// What the data leaves out gets the plainest value that the schema allows.
function plainest(type) {
  if (!graphql.isNonNullType(type)) return null;
  if (graphql.isListType(type.ofType)) return [];
  if (graphql.isEnumType(type.ofType)) return type.ofType.getValues()[0].value;
  const scalars = { Int: 0, Boolean: false, DateTime: "2026-01-01T00:00:00Z" };
  return graphql.isScalarType(type.ofType) ? (scalars[type.ofType.name] ?? "") : {};
}

function fieldResolver(source, given, _, { fieldName, parentType, returnType }) {
  const value = typeof source[fieldName] === "function" ? source[fieldName](given) : source[fieldName];
  if (parentType.name === "Mutation") {
    mutations.push([fieldName, given.input]);
    return value ?? {};
  }
  if (graphql.getNamedType(returnType).name.endsWith("Connection")) return page(value ?? [], given);
  return value ?? plainest(returnType);
}

require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { query: source, variables: variableValues } = JSON.parse(line);
  mutations = [];
  const document = graphql.parse(source);
  const errors = graphql.validate(schema, document, rules);
  const answer = errors.length
    ? { errors }
    : graphql.executeSync({ schema, document, variableValues, rootValue: root, fieldResolver });
  console.log(JSON.stringify({ answer, mutations }));
});
