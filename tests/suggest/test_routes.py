"""Each framework's routes, and which of them the tests visit."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testrun.suggest.routes import paths
from tests.suggest.apps import IMPORTS, SITE, analysed, package


def empty(names):
    return dict.fromkeys(names.split(), "")


APPS = {
    "Next.js": (
        package("next")
        | empty("src/app/page.tsx src/app/(shop)/items/[id]/page.tsx src/app/docs/[[...slug]]/page.mdx")
        | empty("src/app/_parts/page.tsx src/app/@modal/(.)items/[id]/page.tsx src/app/layout.tsx")
        | empty("pages/_app.tsx pages/blog/index.js pages/api/old.ts pages/blog/index.test.js")
        | {"src/app/api/cart/route.ts": "export async function GET() {}\nexport const POST = () => {}"},
        "/ | /items/{id} | /docs/{*slug} | /blog | /api/old | GET,POST /api/cart",
    ),
    "SvelteKit": (
        {"web/package.json": package("@sveltejs/kit")["package.json"]}
        | empty("web/src/routes/+page.svelte web/src/routes/+page.server.ts web/src/routes/Nav.svelte")
        | empty("web/src/routes/(app)/[[lang]]/@[user=name]/+page@.svelte web/src/routes/out/+page.server.js")
        | {"web/src/routes/api/[...rest]/+server.ts": "export const DELETE = () => {}"},
        "/ | /{lang?}/@{user} | /out | DELETE /api/{*rest}",
    ),
    "Nuxt": (
        package("nuxt") | empty("app/pages/index.vue app/pages/u-[id].vue server/api/a.post.ts server/routes/feed.ts"),
        "/ | /u-{id} | POST /api/a | /feed",
    ),
    "Astro": (
        package("astro") | empty("src/pages/index.astro src/pages/a/[...b].md src/pages/_c.astro src/pages/rss.xml.js"),
        "/ | /a/{*b} | /rss.xml",
    ),
    "React Router": (
        {
            "a.tsx": """import { Route } from 'react-router-dom'; const ABOUT = 'about';
                const a = <Route path="/" element={<A />}><Route index element={<B />} /><Route path={ABOUT} />
                  <Route path="users/*"><Route path=":id?" element={<C />} /></Route></Route>""",
            "b.ts": """import { createBrowserRouter } from 'react-router'; const no = { path: '/tmp' };
                createBrowserRouter([{ path: '/shop', children: [{ path: 'cart', lazy: () => import('./c') }] }])""",
            "paths.ts": "enum To { Help = '/help' }; export const paths = { help: { path: To.Help } } as const",
            "c.ts": "import 'react-router'; import { paths } from './paths'; [{ path: paths.help.path, loader }]",
            "routes.ts": """import { route, prefix, index } from '@react-router/dev/routes'
                export default [...prefix('cities', [index('./x.tsx'), route(':city', './y.tsx')])]""",
        },
        "/ | /about | /users/{*rest} | /users/{id?} | /shop | /shop/cart | /help | /cities | /cities/{city}",
    ),
    "Express": (
        package("express")
        | {
            "app.js": """const app = require('express')(); const api = require('./api'); app.get('env');
                app.use('/api', auth, api); app.use('/v2', require('./api/users')); app.get(['/', '/home'], go);
                cache.get('/not', 1); // app.get('/gone', go)""",
            "api/index.ts": """import { Router } from 'express'; import users from './users.js';
                export default Router().use('/users', users)""",
            "api/users.ts": """const people = express.Router(); people.route('/:id(\\\\d+)').get(a).delete(b);
                export default people""",
        },
        "/ | /home | /api/users/{id} | DELETE /api/users/{id} | /v2/{id} | DELETE /v2/{id}",
    ),
    "Node.js": (
        {
            "s.js": """http.createServer((req, res) => { if (req.method === 'POST' && req.url === '/a') a();
                if (mode === '/no') b(); switch (req.url) { case '/b': case '/style.css': return c(); } })"""
        },
        "POST /a | /b",
    ),
    "Flask": (
        {
            "app/__init__.py": "from flask import Flask\ndef make():\n app = Flask(__name__)\n"
            " from .auth import bp as auth\n app.register_blueprint(auth, url_prefix='/auth')\n"
            " app.add_url_rule('/files/<path:name>', view_func=files)",
            "app/auth/__init__.py": "bp = Blueprint('auth', __name__, url_prefix='/unused')\nfrom . import views",
            "app/auth/views.py": "from app.auth import bp\n@bp.route('/<int:id>', methods=['GET', 'POST'])\ndef a(): 0",
        },
        "/files/{*name} | GET,POST /auth/{id}",
    ),
    "FastAPI": (
        {
            "src/api/main.py": "from api import items\nfrom api.config import settings\napp = FastAPI()\n"
            "app.include_router(items.router, prefix=f'{settings.ROOT}/v1')",
            "src/api/config.py": "class Settings:\n ROOT: str = '/api'\nsettings = Settings()",
            "src/api/items.py": "router = APIRouter(prefix='/items')\n@router.get('')\ndef a(): 0\n"
            "@router.put('/{id:int}')\nasync def b(): 0\n@mock.patch('os.path')\ndef c(): 0",
        },
        "/api/v1/items | PUT /api/v1/items/{id}",
    ),
    "Django": (
        {
            "site/urls.py": "more = [path('b/', b)]\nurlpatterns = [path('shop/', include('shop.urls'))]\n"
            "if DEBUG:\n urlpatterns += i18n_patterns(path('a/', include((more, 'x'))))",
            "shop/urls.py": "router = DefaultRouter()\nrouter.register('carts', Carts)\n"
            "urlpatterns = [re_path(r'^(?P<year>[0-9]{4})/feed\\.xml$', a), path('api/', include(router.urls))]",
        },
        "/a/b/ | /shop/{year}/feed.xml | /shop/api/carts/ | /shop/api/carts/{pk}/",
    ),
    "HTML": (empty("site/index.html site/a/index.html site/b.html"), "/ | /a/ | /b.html"),
}


@pytest.mark.parametrize("framework", APPS)
@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["clean", "windows"])
def test_routes_are_found(tmp_path, framework, saved):
    files, expected = APPS[framework]
    found = analysed(tmp_path, {name: saved(text) for name, text in files.items()})
    assert sorted(route.label for route in found.routes) == sorted(expected.split(" | "))
    assert ({route.framework for route in found.routes}, found.warnings) == ({framework}, [])


def test_the_admin_site_has_pages_for_each_registered_model(tmp_path):
    files = {
        "urls.py": "urlpatterns = [path('office/', admin.site.urls)]",
        "shop/models.py": "class Order: 0",
        "shop/admin.py": "from django.contrib.auth.models import Group\nfrom .models import Order\n"
        "admin.site.unregister(Group)\n@admin.register(Order)\nclass Orders: 0",
    }
    found = {route.path: route.file for route in analysed(tmp_path, files).routes}
    assert (found["/office/shop/order/{object_id}/change/"], found["/office/"]) == ("shop/admin.py", "urls.py")
    assert "/office/auth/group/" not in found


def test_cycles_end(tmp_path):
    files = package("express") | {
        "a.js": "const router = Router(); router.use('/b', require('./b')); "
        "router.get('/x', x); module.exports = router",
        "b.js": "const router = Router(); router.use('/a', require('./a')); module.exports = router",
        "one.py": "from two import x\nurlpatterns = [path('t/', include('two')), path(x, v)]",
        "two.py": "from one import x\nurlpatterns = [path('o/', include('one')), path('end', v)]",
    }
    assert {"/t/end", "/{unknown}"} <= {route.path for route in analysed(tmp_path, files).routes}


def test_a_visit_counts_for_the_route_that_would_answer_it(tmp_path):
    files = SITE | empty("app/items/new/page.tsx app/[...all]/page.tsx")
    files |= {
        "app/api/route.ts": "export function POST() {}",
        "e2e/a.spec.ts": IMPORTS
        + """await page.goto(`${base}/items/${id}?tab=1`); await request.get('/api'); // page.goto('/about')
        await expect(page).not.toHaveURL('/about'); await page.goto(somewhere)""",
        "e2e/pages/cart.ts": "class Cart { url = '/cart/'; open() { return this.page.goto(this.url) } }",
        "tests/test_a.py": "def test_a(page):\n page.goto('https://shop.test/items/7')\n page.request.post('/api')",
    }
    routes = {route.path: route for route in analysed(tmp_path, files).routes}
    assert {path: route.visited_by for path, route in routes.items() if route.visited_by} == {
        "/": ["e2e/home.spec.ts"],
        "/cart": ["e2e/pages/cart.ts"],
        "/items/{id}": ["e2e/a.spec.ts", "tests/test_a.py"],
        "/api": ["tests/test_a.py"],
        "/{*all}": ["e2e/a.spec.ts"],
    }
    assert routes["/items/{id}"].example == "/items/7"


@given(st.lists(st.tuples(st.text("abc.+-", min_size=1, max_size=4), st.booleans()), max_size=6))
def test_a_path_matches_its_own_addresses_in_every_spelling(parts):
    address = "/" + "/".join(word for word, _ in parts)
    for convert, parameter in ((paths.from_colons, ":id"), (paths.from_python, "<int:id>")):
        path = convert("/" + "/".join(parameter if is_parameter else word for word, is_parameter in parts))
        assert paths.matches(path, address)
        assert not paths.matches(path, address + "/more")


@given(st.text("a/(){}[]<>?P*:\\^$.|", max_size=30))
def test_any_pattern_gives_a_path_that_can_be_matched(text):
    for convert in (paths.from_regex, paths.from_colons, paths.from_python):
        path = paths.joined(convert(text))
        assert path.startswith("/")
        assert paths.matches(path, "/a") in (True, False)
